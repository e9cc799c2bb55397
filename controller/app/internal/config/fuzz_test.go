package config

import (
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// recorded stands in for a flag's value, and notes what it is set to.
type recorded struct {
	name     string
	isSwitch bool
	into     *[]assignment
}

func (r recorded) String() string   { return "" }
func (r recorded) IsBoolFlag() bool { return r.isSwitch }
func (r recorded) Set(text string) error {
	*r.into = append(*r.into, assignment{r.name, text})
	return nil
}

func FuzzArgumentsThatWeAcceptMeanWhatTheyDoToPackageFlag(f *testing.F) {
	for _, seed := range []string{"--workers 3 -v=2 --leader-elect --", "--controllers -a,* --namespace=a=b --context ", "---v 1", "--profiling false", "-- -v"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		s, args := newConfig(), strings.Split(line, " ")
		ours, err := s.scan(args)
		if err != nil {
			return
		}
		var theirs []assignment
		oracle := flag.NewFlagSet("", flag.ContinueOnError)
		oracle.SetOutput(io.Discard)
		oracle.Var(recorded{"help", true, &theirs}, "h", "")
		s.flags.VisitAll(func(f *flag.Flag) { oracle.Var(recorded{f.Name, isBoolFlag(f), &theirs}, f.Name, "") })
		if err := oracle.Parse(args); err != nil || oracle.NArg() > 0 || !slices.Equal(ours, theirs) {
			t.Errorf("we read %q, and package flag %q, with the rest %q: %v", ours, theirs, oracle.Args(), err)
		}
	})
}

// fuzzedSettings has a field for each way of decoding.
type fuzzedSettings struct {
	Text  string            `json:"text"`
	On    *bool             `json:"on"`
	Small int8              `json:"small"`
	Count uint64            `json:"count"`
	Rate  float64           `json:"rate"`
	Names []string          `json:"names"`
	Pairs map[string]string `json:"pairs"`
	Inner *fuzzedSettings   `json:"inner"`
	Free  any               `json:"free"`
	Every time.Duration     `json:"every"`
}

func parseFile(t *testing.T, path, text string) (*Config, fuzzedSettings, error) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var own fuzzedSettings
	s, err := Program{Settings: &own}.Parse([]string{"--config", path})
	return s, own, err
}

func FuzzAConfigFileGivesUsableValuesOrAnErrorThatNamesIt(f *testing.F) {
	f.Add("workers: 4\nnamespace: [a, b]\nleader-elect: yes\nshards: 16\ntuning: {foo: &t {qps: 0.5, timeout: 1m}, bar: {<<: *t}}\n")
	f.Add("settings: &s {text: 1.10, every: 5s, pairs: {a: b}, free: [1], inner: {names: x}}\n")
	f.Add("settings: &s {inner: *s}\n")
	f.Add(`{"kube-api-qps": 20.0, "kube-api-burst": 30.0, "grace-period": "-1s"}`)
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		s, _, err := parseFile(t, path, text)
		if err != nil {
			if !strings.Contains(err.Error(), path+":") {
				t.Errorf("the error has no place: %v", err)
			}
			return
		}
		if o := s.Options; o.Workers < 1 || o.GracePeriod <= 0 || o.StartupTimeout <= 0 || o.Shards < 0 || o.Shards > 256 || !(s.QPS >= 0) || s.Burst < 0 {
			t.Errorf("accepted %+v", s)
		}
		for name, tuning := range s.Options.Tuning {
			if tuning.Workers < 0 || tuning.Timeout < 0 || tuning.Resync < 0 || !(tuning.QPS >= 0) || !(tuning.PassRate >= 0) {
				t.Errorf("accepted %+v for %q", tuning, name)
			}
		}
	})
}

func FuzzSettingsSurviveBeingWrittenAsJSON(f *testing.F) {
	f.Add("no", "1.10", true, int8(-128), uint64(1<<64-1), 1e21)
	f.Add("null", "<<", false, int8(0), uint64(0), 0.1)
	f.Add(" \u0085\ufeff😀\n", "", false, int8(1), uint64(1), -5e-324)
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text, key string, on bool, small int8, count uint64, rate float64) {
		data, err := json.Marshal(map[string]any{
			"text": text, "on": on, "small": small, "count": count, "rate": rate,
			"names": []string{text, key}, "pairs": map[string]string{key: text}, "inner": map[string]any{"text": key, "free": []any{text, on, rate}},
		})
		var want fuzzedSettings
		if err != nil || json.Unmarshal(data, &want) != nil {
			t.Skip("JSON has no such number")
		}
		if _, got, err := parseFile(t, path, `{"settings": `+string(data)+`}`); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v and %+v: %v", data, got, got.Inner, err)
		}
	})
}
