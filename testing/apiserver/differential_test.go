package apiserver_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the differential test")
	seeds     = flag.Uint64("seeds", 4, "number of request sequences in the differential test")
)

func TestRandomRequestsGetTheSameAnswers(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			actual := onReal(t)
			want, got := &side{cluster: actual}, &side{cluster: twin(t, actual, apiserver.Options{})}
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			want.startWatches()
			got.startWatches()
			var history []string
			for range 250 {
				s := g.step()
				expected, answer := want.take(s), got.take(s)
				history = append(history, fmt.Sprint(want.last.code, " ", s))
				if diff := differences(expected, answer); diff != "" {
					history = slices.DeleteFunc(history, func(line string) bool { return !strings.Contains(line, s.object) })
					t.Fatalf("after\n%s\nthe servers differ:\n%s\nreal:   %s\nmemory: %s",
						strings.Join(history[max(0, len(history)-5):], "\n"), diff, want.last.at(".message"), got.last.at(".message"))
				}
			}
			if diff := differences(want.watched(), got.watched()); diff != "" {
				t.Errorf("the watches differ:\n%s", diff)
			}
		})
	}
}

// twin returns an in-memory server with the namespace of c.
func twin(t *testing.T, c *cluster, options apiserver.Options) *cluster {
	_, memory := inMemory(t, options)
	memory.namespace = c.namespace
	memory.create(namespaces, object("v1", "Namespace", "name: $NS", ""))
	return memory
}

var (
	uids       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	clusterIPs = regexp.MustCompile(`10(\.\d+){3}`)
	picked     = regexp.MustCompile(`\.(resourceVersion|creationTimestamp|deletionTimestamp|time|nodePort)$`)
)

// facts returns what two servers must agree on, a leaf to a line: of a refusal
// its reason, and of an object all but the values that each server picks itself.
func facts(label string, r reply) []string {
	lines := []string{fmt.Sprint(label, " code ", r.code)}
	if r.code >= http.StatusBadRequest {
		return append(lines, label+" reason "+r.at(".reason"))
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil: // releases differ in whether they write a null or leave it out
		case []any:
			lines = append(lines, path)
			for i, item := range value {
				key := fmt.Sprint(i)
				if strings.HasSuffix(path, ".managedFields") { // they are in order of time
					entry := item.(map[string]any)
					key = fmt.Sprint(entry["manager"], entry["operation"], entry["subresource"])
				}
				walk(path+"["+key+"]", item)
			}
		case map[string]any:
			lines = append(lines, path)
			for name, member := range value {
				if name != "continue" {
					walk(path+"."+name, member)
				}
			}
		default:
			text := clusterIPs.ReplaceAllString(uids.ReplaceAllString(fmt.Sprintf("%#v", value), "UID"), "IP")
			if picked.MatchString(path) {
				text = "set"
			}
			lines = append(lines, path+" = "+text)
		}
	}
	walk(label+" ", r.body)
	return lines
}

// differences returns the facts that only one server has.
func differences(actual, memory []string) string {
	var lines []string
	a, m := sets.New(actual...), sets.New(memory...)
	for _, fact := range sets.List(a.Difference(m)) {
		lines = append(lines, "only real:   "+fact)
	}
	for _, fact := range sets.List(m.Difference(a)) {
		lines = append(lines, "only memory: "+fact)
	}
	if len(lines) > 20 {
		lines = slices.Concat(lines[:10], []string{"..."}, lines[len(lines)-10:])
	}
	return strings.Join(lines, "\n")
}

// step is a request. In its body, $UID and $VERSION stand for those of the
// object on each server.
type step struct{ method, object, suffix, contentType, body string }

// path is that of the collection, for the requests that need it.
func (s step) path() string {
	if s.method == http.MethodPost || strings.HasPrefix(s.suffix, "?labelSelector") {
		return s.object[:strings.LastIndex(s.object, "/")] + s.suffix
	}
	return s.object + s.suffix
}

func (s step) String() string {
	return strings.Join([]string{s.method, s.object + s.suffix, s.contentType, s.body}, " ")
}

// side is one server in the comparison.
type side struct {
	*cluster
	last    reply
	watches map[string]watch
}

// lastObjects mark the end of each collection's events.
var lastObjects = map[string]string{
	configMaps: configMap("name: last", ""), secrets: object("v1", "Secret", "name: last", ""), widgets: widget("name: last", ""),
	services: service("name: last", "clusterIP: None"), deployments: deployment("name: last", ""),
}

func (c *side) startWatches() {
	c.watches = map[string]watch{}
	for path := range lastObjects {
		c.watches[path] = c.watch(path, "labelSelector=!l&resourceVersion="+c.get(path).version())
	}
}

// watched returns the facts of all events, less those that changed only a time.
func (c *side) watched() (all []string) {
	for path, w := range c.watches {
		c.create(path, lastObjects[path])
		states := map[string][]string{}
		for n := 0; states["last"] == nil; {
			eventType, r := w.any()
			name, state := r.at(".metadata.name"), facts("", r)
			if eventType != "MODIFIED" || differences(states[name], state) != "" {
				n++
				all = append(all, facts(fmt.Sprint(path, " event ", n, " ", eventType), r)...)
			}
			states[name] = state
		}
	}
	return all
}

// take sends a step, and returns the answer with the state that it left.
func (c *side) take(s step) []string {
	before := c.get(s.object)
	body := strings.NewReplacer("$UID", before.uid(), "$VERSION", before.version()).Replace(s.body)
	c.last = c.do(s.method, s.path(), s.contentType, body)
	after := c.get(s.object)
	result := append(facts("answer", c.last), facts("stored", after)...)
	// A write that changes only a time in managedFields gets a new resourceVersion if the
	// clock has moved on a second, so only other writes can be compared.
	if s.method == http.MethodGet || s.method == http.MethodDelete || c.last.code >= http.StatusBadRequest || differences(facts("", before), facts("", after)) != "" {
		result = append(result, fmt.Sprint("new version: ", before.version() != after.version()))
	}
	return result
}
