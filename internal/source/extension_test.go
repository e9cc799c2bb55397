package source_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// quirks are the ways in which an aggregated API server differs from kube-apiserver.
type quirks struct {
	// listVersion and objectVersion turn a revision into a resourceVersion. By default that is its number.
	listVersion, objectVersion func(revision int) string
	noUIDs                     bool
	// plainJSON answers 406 to a client that accepts nothing but metadata.
	plainJSON bool
	// streams says what becomes of sendInitialEvents.
	streams streaming
}

type streaming int

const (
	refused streaming = iota
	served
	ignored
	ignoredAndClosed
)

func noVersion(int) string       { return "" }
func opaqueVersion(n int) string { return fmt.Sprint("r", n) }

var extensionVersion = schema.GroupVersion{Group: "extension.example.com", Version: "v1"}

// extension is an aggregated API server with the kinds Kind0, Kind1 and so on. They all have
// the same objects, which are in namespace "default".
type extension struct {
	quirks

	mu       sync.Mutex
	kinds    int
	revision int
	objects  map[string]int // The revision of each.
	watches  []chan string
	// lagging keeps events from the open watches.
	lagging bool
	// discoveries and lists count requests. answer, if set, replaces the answer to the latter.
	discoveries, lists int
	answer             string
}

func newExtension(q quirks, names ...string) *extension {
	x := &extension{quirks: q, kinds: 1, revision: 10, objects: map[string]int{}}
	for _, name := range names {
		x.put(name)
	}
	return x
}

func (x *extension) locked(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

func (x *extension) put(name string) {
	x.locked(func() {
		event := "MODIFIED"
		if x.objects[name] == 0 {
			event = "ADDED"
		}
		x.revision++
		x.objects[name] = x.revision
		x.broadcast(event, name)
	})
}

func (x *extension) remove(name string) {
	x.locked(func() {
		x.revision++
		x.objects[name] = x.revision
		x.broadcast("DELETED", name)
		delete(x.objects, name)
	})
}

func (x *extension) broadcast(event, name string) {
	for _, w := range x.watches {
		if !x.lagging {
			w <- x.event(event, name)
		}
	}
}

func (x *extension) endWatches() {
	x.locked(func() {
		for _, w := range x.watches {
			close(w)
		}
		x.watches = nil
	})
}

func version(format func(int) string, revision int) string {
	if format == nil {
		return strconv.Itoa(revision)
	}
	return format(revision)
}

func (x *extension) object(name string) string {
	uid := name
	if x.noUIDs {
		uid = ""
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"Kind0","metadata":{"namespace":"default","name":%q,"uid":%q,"resourceVersion":%q},"revision":%d}`,
		extensionVersion, name, uid, version(x.objectVersion, x.objects[name]), x.objects[name])
}

func (x *extension) event(event, name string) string {
	return fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", event, x.object(name))
}

func (x *extension) RoundTrip(req *http.Request) (*http.Response, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	respond := func(code int, body io.ReadCloser) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body, Request: req}, nil
	}
	ok := func(body string) (*http.Response, error) {
		return respond(http.StatusOK, io.NopCloser(strings.NewReader(body)))
	}
	var names, items []string
	if !strings.Contains(req.URL.Path, "/namespaces/") || strings.Contains(req.URL.Path, "/default/") {
		names = slices.Sorted(maps.Keys(x.objects))
	}
	switch query, last := req.URL.Query(), path.Base(req.URL.Path); {
	case last == extensionVersion.Version:
		x.discoveries++
		for i := range x.kinds {
			items = append(items, fmt.Sprintf(`{"name":"kind%ds","kind":"Kind%[1]d","namespaced":true,"verbs":["get","list","watch"]}`, i))
		}
		return ok(`{"kind":"APIResourceList","resources":[` + strings.Join(items, ",") + `]}`)
	case x.plainJSON && !slices.Contains(strings.Split(req.Header.Get("Accept"), ","), "application/json"):
		return respond(http.StatusNotAcceptable, http.NoBody)
	case query.Has("sendInitialEvents") && x.streams == refused:
		return respond(http.StatusUnprocessableEntity, http.NoBody)
	case query.Has("watch"):
		return respond(http.StatusOK, x.watch(req, names))
	case x.objects[last] != 0:
		return ok(x.object(last))
	}
	x.lists++
	for _, name := range names {
		items = append(items, x.object(name))
	}
	return ok(cmp.Or(x.answer, fmt.Sprintf(`{"apiVersion":%q,"kind":"Kind0List","metadata":{"resourceVersion":%q},"items":[%s]}`,
		extensionVersion, version(x.listVersion, x.revision), strings.Join(items, ","))))
}

func (x *extension) watch(req *http.Request, names []string) io.ReadCloser {
	query, events := req.URL.Query(), make(chan string, len(names)+8)
	if query.Get("resourceVersion") == "" {
		for _, name := range names {
			events <- x.event("ADDED", name)
		}
	}
	if query.Has("sendInitialEvents") && x.streams == served {
		events <- fmt.Sprintf(`{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":%q,"annotations":{"k8s.io/initial-events-end":"true"}}}}`+"\n", version(x.listVersion, x.revision))
	}
	if query.Has("sendInitialEvents") && x.streams == ignoredAndClosed {
		close(events)
	} else {
		x.watches = append(x.watches, events)
	}
	body, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for {
			select {
			case event, open := <-events:
				if !open {
					return
				}
				_, _ = io.WriteString(writer, event) // It fails once the client has gone.
			case <-req.Context().Done():
				for len(events) > 0 {
					<-events
				}
				x.locked(func() { x.watches = slices.DeleteFunc(x.watches, func(w chan string) bool { return w == events }) })
				return
			}
		}
	}()
	return body
}

// connect returns a Set for x that has not started.
func (x *extension) connect(t testing.TB) *source.Set {
	c, err := cluster.New(&rest.Config{Host: "http://extension", Transport: x}, cluster.Options{
		Fence: &cluster.Fence{}, Recovered: func(time.Time) {}, AfterRequest: func(*http.Request, int, time.Duration) {},
	})
	check(t, err)
	return c.Sources
}

// declare declares the kind with the given number, by the name of its resource.
func declare(t testing.TB, set *source.Set, number int, opts source.Options) *source.Source {
	id, err := set.Identify(t.Context(), extensionVersion.WithResource(fmt.Sprintf("kind%ds", number)))
	check(t, err)
	s, err := set.Declare(opts, func(r *api.Resource) bool { return r.Identity == id }, func(c *api.Client) (*api.Resource, error) { return c.Unstructured(id.GVK) })
	check(t, err)
	return s
}

// start returns a running Source of Kind0, once that can be read.
func (x *extension) start(t testing.TB, opts source.Options) (*source.Set, *source.Source) {
	set := x.connect(t)
	s := declare(t, set, 0, opts)
	t.Cleanup(set.Start(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, s.Ready(ctx, ""))
	return set, s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
