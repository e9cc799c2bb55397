package builtin_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var (
	everything = flag.Bool("all", false, "try every mutation, and print the table of agreement")
	seed       = flag.Uint64("seed", 1, "chooses the mutations, without -all")
	answersDir = flag.String("answers", "", "a folder that keeps the real server's answers between runs")
)

// perWrite is how many mutations a run without -all tries, for each sample and write.
const perWrite = 8

// plane has no controllers, so nothing but a test changes an object.
var plane controlplane.Shared

func TestMain(m *testing.M) {
	defer plane.Stop()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type write string

const (
	create       write = "create"
	update       write = "update"
	updateStatus write = "status"
)

// covers reports whether the mutations of a write include those of a top-level field.
func (w write) covers(field any) bool {
	return field == "metadata" || field != "kind" && field != "apiVersion" && (field == "status") == (w == updateStatus)
}

// sample is a valid object.
type sample struct {
	Object map[string]any `json:"object"`
	// Writes is by default a create, an update, and an update of the status if Object has one.
	Writes []write `json:"writes"`
	goType reflect.Type
}

func (s sample) kind() string { return s.Object["kind"].(string) }
func (s sample) name() string { return (&unstructured.Unstructured{Object: s.Object}).GetName() }

func readSamples(t *testing.T) (setup []map[string]any, samples []sample) {
	data, err := os.ReadFile("testdata/samples.yaml")
	check(t, err)
	data, err = yaml.YAMLToJSON(data)
	check(t, err)
	var file struct {
		Setup   []map[string]any `json:"setup"`
		Samples []sample         `json:"samples"`
	}
	check(t, json.Unmarshal(data, &file))
	for i := range file.Samples {
		s := &file.Samples[i]
		u := unstructured.Unstructured{Object: s.Object}
		if !strings.HasPrefix(s.kind(), "Cluster") && !strings.HasSuffix(s.kind(), "WebhookConfiguration") {
			u.SetNamespace(sampleNamespace)
		}
		s.goType = scheme.Scheme.AllKnownTypes()[u.GroupVersionKind()]
		if s.Writes == nil {
			if s.Writes = []write{create, update}; s.Object["status"] != nil {
				s.Writes = append(s.Writes, updateStatus)
			}
		}
	}
	return file.Setup, file.Samples
}

// tally counts the mutations of one kind.
type tally struct {
	tried, refused int
	crashed        int // the real server panicked, which counts against the agreement and fails no test
	differences    []string
}

// Two answers agree if both servers refuse with the same code, reason, fields
// and types of cause, or store the same object with the same managedFields.
func TestMutatedObjectsGetTheRealServersAnswers(t *testing.T) {
	setup, samples := readSamples(t)
	mutator := newMutator(t, samples)
	fake := apiserver.New(apiserver.Options{})
	defer fake.Close()
	table := "| Kind | Mutations | Refused by the real server | Disagree | Agreement |\n|---|--:|--:|--:|--:|\n"
	var kinds []string
	for _, s := range samples {
		kinds = append(kinds, s.kind())
	}
	for _, kind := range slices.Compact(kinds) {
		t.Run(kind, func(t *testing.T) {
			memory := connect(t, fake.Config(), setup)
			actual := sync.OnceValue(func() *server { return connect(t, plane.Get(t).Config(), setup) })
			if *answersDir == "" {
				plane.Get(t) // skips the test if there are no binaries
			}
			var sum tally
			for _, s := range samples {
				if s.kind() == kind {
					sum.compare(t, mutator, s, memory, actual)
				}
			}
			wrong := len(sum.differences) + sum.crashed
			table += fmt.Sprintf("| %s | %d | %.0f %% | %d | %.2f %% |\n", kind, sum.tried,
				100*float64(sum.refused)/float64(sum.tried), wrong, 100-100*float64(wrong)/float64(sum.tried))
			if sum.differences != nil {
				t.Errorf("%d of %d mutations disagree:\n%s", wrong, sum.tried, strings.Join(sum.differences, "\n"))
			}
		})
	}
	if *everything {
		fmt.Print(table)
	}
}

func (sum *tally) compare(t *testing.T, mutator *mutator, s sample, memory *server, actual func() *server) {
	got, want := &subject{server: memory, sample: s}, &subject{sample: s}
	defer got.remove()
	defer want.remove()
	answers := loadAnswers(t, s)
	defer answers.save(t)
	for _, w := range s.Writes {
		mutations := slices.DeleteFunc(mutator.mutations(s.goType, got.base(w)), func(m mutation) bool { return !w.covers(m.path[0]) })
		if !*everything {
			rand.New(rand.NewPCG(*seed, uint64(len(mutations)))).Shuffle(len(mutations), reflect.Swapper(mutations))
			mutations = mutations[:perWrite]
		}
		for _, m := range mutations {
			key := fmt.Sprint(w, " ", m)
			expected := answers.get(key, func() []string {
				if want.server == nil {
					want.server = actual()
					want.must(http.MethodPost, collection(s.Object)+"?dryRun=All", s.Object)
				}
				return want.try(w, m)
			})
			sum.tried++
			if strings.HasPrefix(expected[len(expected)-1], "refused") {
				sum.refused++
			}
			if answer := got.try(w, m); expected[0] == "refused: 500 "+noResponse && !slices.Equal(expected, answer) {
				sum.crashed++
			} else if !slices.Equal(expected, answer) {
				sum.differences = append(sum.differences, fmt.Sprintf("%s: %.200s\n\treal:   %s\n\tmemory: %s", s.name(), key, only(expected, answer), only(answer, expected)))
			}
		}
	}
}

// only describes the facts that are in a and not in b.
func only(a, b []string) string {
	lines := sets.List(sets.New(a...).Delete(b...))
	if len(lines) > 20 {
		return "accepted"
	}
	return fmt.Sprintf("%.400s", strings.Join(lines, "; "))
}

// answers are those of the real server for one sample.
type answers struct {
	file    string
	known   map[string]string
	changed bool
}

func loadAnswers(t *testing.T, s sample) *answers {
	a := &answers{known: map[string]string{}}
	if *answersDir == "" {
		return a
	}
	a.file = filepath.Join(*answersDir, fmt.Sprintf("%s-%.8x.gob.gz", s.kind(), sha256.Sum256([]byte(encode(s.Object)))))
	file, err := os.Open(a.file)
	if errors.Is(err, fs.ErrNotExist) {
		return a
	}
	check(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	check(t, err)
	check(t, gob.NewDecoder(unzipped).Decode(&a.known))
	return a
}

func (a *answers) get(key string, ask func() []string) []string {
	if a.known[key] == "" {
		a.known[key], a.changed = strings.Join(ask(), "\n"), true
	}
	return strings.Split(a.known[key], "\n")
}

func (a *answers) save(t *testing.T) {
	if a.file == "" || !a.changed {
		return
	}
	var data bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	check(t, errors.Join(gob.NewEncoder(zipped).Encode(a.known), zipped.Close()))
	check(t, os.WriteFile(a.file, data.Bytes(), 0o600))
}
