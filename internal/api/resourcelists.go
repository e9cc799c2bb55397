package api

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resourceList is the discovery document of one group and version. It is never modified.
type resourceList struct {
	// byName has subresources too, as in "pods/status". byKind has none.
	byName map[string]metav1.APIResource
	byKind map[string][]metav1.APIResource
}

func newResourceList(served []metav1.APIResource) resourceList {
	l := resourceList{map[string]metav1.APIResource{}, map[string][]metav1.APIResource{}}
	for _, found := range served {
		if l.byName[found.Name] = found; !strings.Contains(found.Name, "/") {
			l.byKind[found.Kind] = append(l.byKind[found.Kind], found)
		}
	}
	return l
}

// resourceOf returns the name of the resource that stores a kind, or "". There can be several:
// OpenShift has Templates in "templates", and in "processedtemplates", which only takes a create.
func (l resourceList) resourceOf(kind schema.GroupVersionKind) (name string) {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	var best []int
	for _, found := range l.byKind[kind.Kind] {
		has := func(verb string) bool { return slices.Contains(found.Verbs, verb) }
		rank := unmet(has("list") && has("watch"), has("list"), has("get"), found.Name == plural.Resource, has("patch"))
		if name == "" || slices.Compare(rank, best) < 0 {
			name, best = found.Name, rank
		}
	}
	return name
}

// unmet returns a key by which the candidates that meet the earlier criteria sort first.
func unmet(criteria ...bool) []int {
	key := make([]int, len(criteria))
	for i, met := range criteria {
		if !met {
			key[i] = 1
		}
	}
	return key
}

// info returns nil unless the list has a resource of that name and kind.
func (l resourceList) info(kind schema.GroupKind, name string) *Info {
	found, served := l.byName[name]
	if !served || found.Kind != kind.Kind {
		return nil
	}
	_, hasStatus := l.byName[name+"/status"]
	_, hasScale := l.byName[name+"/scale"]
	return &Info{Resource: schema.GroupResource{Group: kind.Group, Resource: name}, Namespaced: found.Namespaced, HasStatus: hasStatus, HasScale: hasScale}
}

// Moment is a point in the order of one Client's discovery requests. The zero Moment is before all.
type Moment uint64

// resourceLists lets the kinds of one group share a discovery request. With one each,
// n kinds would read n documents of n resources.
type resourceLists struct {
	mu     sync.Mutex
	clock  Moment
	latest map[schema.GroupVersion]*listRequest
}

// listRequest is under way, or has succeeded. Its results are set before done is closed.
type listRequest struct {
	began Moment
	done  chan struct{}
	list  resourceList
	err   error
	// abandoned is set if the failure was that of its sender, and says nothing of the server.
	abandoned bool
}

// Now returns the present Moment.
func (c *Client) Now() Moment {
	c.discovered.mu.Lock()
	defer c.discovered.mu.Unlock()
	return c.discovered.clock
}

// get returns the result of a request that began after since. If there is none, it calls fetch.
func (ls *resourceLists) get(ctx context.Context, version schema.GroupVersion, since Moment, fetch func() ([]metav1.APIResource, error)) (resourceList, error) {
	for {
		request, ours := ls.join(version, since)
		if ours {
			served, err := fetch()
			_, refused := errors.AsType[*Refused](err)
			request.list, request.err, request.abandoned = newResourceList(served), err, err != nil && (refused || ctx.Err() != nil)
			ls.finish(version, request)
			return request.list, err
		}
		select {
		case <-request.done:
			if !request.abandoned {
				return request.list, request.err
			}
		case <-ctx.Done():
			return resourceList{}, &Error{verb: "list", cause: ctx.Err()}
		}
	}
}

func (ls *resourceLists) join(version schema.GroupVersion, since Moment) (_ *listRequest, ours bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if request := ls.latest[version]; request != nil && request.began > since {
		return request, false
	}
	if ls.latest == nil {
		ls.latest = map[schema.GroupVersion]*listRequest{}
	}
	ls.clock++
	ls.latest[version] = &listRequest{began: ls.clock, done: make(chan struct{})}
	return ls.latest[version], true
}

func (ls *resourceLists) finish(version schema.GroupVersion, request *listRequest) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if request.err != nil && ls.latest[version] == request {
		delete(ls.latest, version)
	}
	close(request.done)
}
