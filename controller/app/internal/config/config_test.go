package config

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/queue"
)

type shared struct {
	Region string `json:"region"`
}

type ownSettings struct {
	shared
	Version string                     `json:"version"`
	Poll    time.Duration              `json:"poll"`
	Retries int8                       `json:"retries,omitempty"`
	Disk    resource.Quantity          `json:"disk"`
	Gateway *netip.Addr                `json:"gateway"`
	Zones   []string                   `json:"zones"`
	Plans   map[string]struct{ N int } `json:"plans"`
}

func parseWith(t *testing.T, file string, args ...string) (*Config, *ownSettings, error) {
	own, flags := &ownSettings{Retries: 3}, new(flag.FlagSet)
	flags.StringVar(&own.Region, "region", "north", "")
	if file != "" {
		args = append(args, "--config", writeFile(t, "c.yaml", file))
	}
	s, err := Program{Flags: flags, Settings: own}.Parse(args)
	return s, own, err
}

const fullFile = `
workers: 3
leader-elect: yes
namespace: [a, b]
controllers: "*,-x"
tuning:
  x: &slow {workers: 1, timeout: 1m, resync: 1h, backoff-base: 1s, backoff-max: 2s, qps: 0.5, burst: 2, pass-rate: 4}
  z: {<<: *slow, workers: 2}
settings:
  region: south
  version: 1.10
  poll: 30s
  disk: 1Gi
  gateway: 192.0.2.1
  zones: [no, b]
  plans: {small: {N: 1}}
`

func TestFileSetsFlagsTuningAndTheProgramsOwnSection(t *testing.T) {
	s, own, err := parseWith(t, fullFile)
	check(t, err)
	x := controller.Tuning{Workers: 1, Timeout: time.Minute, Resync: time.Hour, Backoff: queue.Backoff{Base: time.Second, Max: 2 * time.Second}, QPS: 0.5, Burst: 2, PassRate: 4}
	z := x
	z.Workers = 2
	if diff := cmp.Diff(map[string]controller.Tuning{"x": x, "z": z}, s.Options.Tuning); diff != "" {
		t.Error(diff)
	}
	got := fmt.Sprintln(s.Options.Workers, s.LeaderElect, s.Options.Namespaces, s.Options.Controllers,
		own.Region, own.Version, own.Poll, own.Retries, own.Disk.Value(), own.Gateway, own.Zones, own.Plans)
	if want := "3 true [a b] [* -x] south 1.10 30s 3 1073741824 192.0.2.1 [no b] map[small:{1}]\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestFlagBeatsTheFile(t *testing.T) {
	s, own, err := parseWith(t, fullFile, "-workers", "8", "--leader-elect=false", "--namespace=c", "--namespace", "d, e", "--controllers", "-z", "--region=west")
	check(t, err)
	if got, want := fmt.Sprintln(s.Options.Workers, s.LeaderElect, s.Options.Namespaces, s.Options.Controllers, own.Region), "8 false [c d e] [-z] west\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const plain = "workers: 3\nleader-elect: true\nregion: south\n"
	for name, text := range map[string]string{
		"Windows":      "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"with markers": "---\n" + plain + "tuning:\nv:\n---\n",
		"JSON":         `{"workers": 3.0, "leader-elect": true, "region": "sou\u0074h", "context": null}`,
	} {
		s, own, err := parseWith(t, text)
		if err != nil || s.Options.Workers != 3 || !s.LeaderElect || own.Region != "south" || s.Context != "" {
			t.Errorf("%s: got %+v, %+v, %v", name, s, own, err)
		}
	}
	_, _, err := parseWith(t, "# Nothing yet.\n")
	check(t, err)
}

func TestMistakeSaysWhereItIsAndWhatIsAllowed(t *testing.T) {
	for _, tc := range []struct{ file, args, want string }{
		{"v: 1\nleaderElect: true", "", "c.yaml:2: leaderElect: unknown key (did you mean leader-elect?); the keys here are context, controllers,"},
		{"\n", "", "c.yaml:1: the file is empty"},
		{"config: other.yaml", "", "c.yaml:1: config: unknown key"},
		{"workers: many", "", `c.yaml:1: workers: bad value "many": want a whole number, 1 or more`},
		{"workers: many", "--workers=2", `c.yaml:1: workers: bad value "many"`},
		{"workers: [1, 2]", "", "c.yaml:1: workers: found a list, want a single value"},
		{"workers: 1\nworkers: 2", "", "c.yaml:2:"},
		{"workers: 1\n---\nv: 2", "", "c.yaml:3: a second document"},
		{"workers=1", "", `c.yaml:1: bad value "workers=1": want lines of the form "key: value"`},
		{"namespace:\n- a\n- B", "", `c.yaml:3: namespace[1]: bad value "B"`},
		{"grace-period: 20", "", "want a duration with a unit"},
		{"tuning:\n  x:\n    threads: 2", "", "c.yaml:3: tuning.x.threads: unknown key; the keys here are backoff-base,"},
		{"tuning:\n  x: {qps: 0}", "", "c.yaml:2: tuning.x.qps: bad value \"0\": want a number above zero"},
		{"tuning: [x]", "", "c.yaml:1: tuning: found a list"},
		{"settings:\n  colour: red", "", "c.yaml:2: settings.colour: unknown key; the keys here are disk, gateway, plans,"},
		{"settings:\n  retries: 300", "", `c.yaml:2: settings.retries: bad value "300": want a whole number that fits int8`},
		{"settings:\n  disk: lots", "", "c.yaml:2: settings.disk: bad value"},
		{"settings:\n  plans:\n    a: {M: 1}", "", "c.yaml:3: settings.plans.a.M: unknown key; the keys here are N"},
		{"leader-elect-renew-deadline: 15s", "--leader-elect", "c.yaml:1: leader-elect-renew-deadline: leader election: LeaseDuration (15s) must exceed"},
		{"profiling: true", "", "c.yaml:1: profiling: profiles are served at the metrics address"},
		{"", "--config=/no/such.yaml", "/no/such.yaml"},
		{"", "--leader_elect", "unknown flag --leader_elect (did you mean leader-elect?)"},
		{"", "--leader-elect false", `unexpected argument "false"`},
		{"", "--kubeconfig --leader-elect", "--kubeconfig needs a value"},
		{"", "--kube-api-qps=NaN", "--kube-api-qps: bad value"},
		{"", "--kube-api-burst=5", "set kube-api-qps too"},
		{"", "--leader-elect-resource-name=x", "without leader-elect, every replica writes"},
		{"", "--metrics-cert-path=certs", "set metrics-bind-address too"},
		{"", "--logging-format=xml", "want text or json"},
		{"", "--metrics-bind-address=8080", "want HOST:PORT"},
		{"", "--metrics-secure=false --metrics-cert-path=certs", "--metrics-secure turns TLS off"},
	} {
		_, _, err := parseWith(t, tc.file, strings.Fields(tc.args)...)
		wantError(t, err, tc.want)
	}
}

func TestUnknownControllerSaysWhereItIsNamed(t *testing.T) {
	s, _, err := parseWith(t, fullFile)
	check(t, err)
	wantError(t, s.CheckControllers([]string{"z"}), `c.yaml:5: controllers: unknown controller "x"; there are z`)
	wantError(t, s.CheckControllers([]string{"a", "x"}), `c.yaml:8: tuning.z: unknown controller "z"; there are a, x`)
	check(t, s.CheckControllers([]string{"x", "z"}))
}

func TestEveryFlagIsInTheHelpAndTheManual(t *testing.T) {
	var help strings.Builder
	s, err := Program{}.Parse([]string{"-h"})
	if check(t, err); !s.Help {
		t.Error("-h does not ask for help")
	}
	s.PrintUsage(&help, "a", "")
	manual, err := os.ReadFile("../../../../docs/operating.md")
	check(t, err)
	for _, name := range newConfig().flagNames() {
		wantParts(t, help.String(), "-"+name)
		if !strings.Contains(string(manual), "-"+name+"`") {
			t.Errorf("docs/operating.md lacks --%s", name)
		}
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	s, _, err = parseWith(t, example)
	check(t, err)
	check(t, s.CheckControllers([]string{"foo"}))
}

func TestShardsImplyLeaderElectionAndRefuseWhatContradictsThem(t *testing.T) {
	s, err := Program{}.Parse([]string{"--shards=4", "--shard-by-namespace", "--leader-elect-resource-name=x"})
	if check(t, err); !s.LeaderElect || s.Options.Shards != 4 || !s.Options.ShardByNamespace {
		t.Errorf("leader election is %v, with the options %+v", s.LeaderElect, s.Options)
	}
	for want, args := range map[string][]string{
		"--shards: there can be at most 256":                   {"--shards=257"},
		"--shards: bad value":                                  {"--shards=-1"},
		"--shard-by-namespace: there are no shards":            {"--shard-by-namespace"},
		"--shards: shards need Leases, which --leader-elect t": {"--shards=2", "--leader-elect=false"},
	} {
		_, err := Program{}.Parse(args)
		wantError(t, err, want)
	}
}
