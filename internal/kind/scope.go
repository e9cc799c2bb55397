package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

var (
	// ErrOutOfScope matches the error of a read that the kind's scope cannot answer.
	ErrOutOfScope = errors.New("is outside the scope of the cache")
	// ErrUnavailable matches the error of a read of a kind that cannot be listed.
	ErrUnavailable = errors.New("is not available")
)

// ready returns nil if the kind can answer for a namespace or, if that is empty,
// for its whole scope. If it cannot, the pass is woken when that changes.
func (k *Kind) ready(ctx context.Context, namespace string) error {
	if err := k.readiness(ctx, namespace); err == nil || ctx.Err() != nil {
		return err
	}
	k.Store.AwaitReady(pass.From(ctx).Interest(cache.Managed))
	return k.readiness(ctx, namespace) // It may have changed before the subscription.
}

func (k *Kind) readiness(ctx context.Context, namespace string) error {
	if err := k.state(); err != nil {
		return fmt.Errorf("the %s cache is not ready: %w", k.Resource.GVK.Kind, err)
	}
	health := k.Fresh()
	if k.shardOf(ctx) != nil { // Its shard has caught up, and need not wait for a new leader to.
		health = k.Health
	}
	err := cmp.Or(health.Wait(ctx), k.behind(namespace))
	if err == nil {
		feeds := k.feedsFor(namespace)
		if len(feeds) == 0 && namespace != "" {
			return fmt.Errorf("namespace %s %w (%s in %s); widen WatchOptions.Namespaces or, if that is not set, --namespace", namespace, ErrOutOfScope, k.Resource.GVK.Kind, k.describeNamespaces())
		}
		for i := 0; i < len(feeds) && err == nil; i++ {
			err = feeds[i].health.Wait(ctx)
			if id := k.shardOf(ctx); err == nil && id != nil {
				err = k.awaitShard(ctx, feeds[i], id)
			}
			if err == nil && k.Options.Optional {
				// A CRD or a right can be taken away again. An outage is no reason to stop reading.
				if _, problem := feeds[i].health.Problem(); !api.IsServerDown(problem) {
					err = problem
				}
			}
		}
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the %s cache is not ready: %w", k.Resource.GVK.Kind, err)
	}
	return k.unavailable(err)
}

// unavailable does not wrap cause: the list's Forbidden or NotFound must not
// pass for the object's.
func (k *Kind) unavailable(cause error) error {
	err := fmt.Errorf("kind %s %w: %s", k.Resource.GVK.Kind, ErrUnavailable, cause.Error())
	if errors.Is(cause, api.ErrNotServed) {
		return notServed{err}
	} else if api.IsServerDown(cause) || k.Store.Len() > 0 {
		return unreadable{err}
	}
	return err
}

// notServed marks a kind that the server does not have.
type notServed struct{ error }

func (n notServed) Unwrap() error { return n.error }

// unreadable marks a kind that is unavailable although it may have objects: the
// server is down, or has taken a permission away.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// feedsFor returns the feed that covers a namespace, if any, or all for "".
func (k *Kind) feedsFor(namespace string) []*feed {
	k.feedsMu.Lock()
	defer k.feedsMu.Unlock()
	if all := k.feeds[""]; all != nil {
		return []*feed{all}
	}
	if namespace == "" {
		return slices.SortedFunc(maps.Values(k.feeds), func(a, b *feed) int { return strings.Compare(a.namespace, b.namespace) })
	}
	if one := k.feeds[namespace]; one != nil {
		return []*feed{one}
	}
	return nil
}

func (k *Kind) describeNamespaces() string {
	if k.Options.NamespaceLabels != nil {
		return fmt.Sprintf("namespaces labelled %q", k.Options.NamespaceLabels)
	}
	return "namespaces " + strings.Join(k.Options.Namespaces, ", ")
}

func (k *Kind) outOfScope(key object.Key) error {
	selectors := strings.Trim(text(k.Options.Labels)+","+text(k.Options.Fields), ",")
	return fmt.Errorf("%s %w (%s); make it match, or read it with Live", k.Resource.Describe(key), ErrOutOfScope, selectors)
}

// Selects reports whether a whole object matches the kind's selectors, as the
// server would judge it.
func (k *Kind) Selects(obj object.Object) bool {
	if k.Options.Labels != nil && !k.Options.Labels.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	if k.Options.Fields == nil {
		return true
	}
	content, _ := object.Fields(obj) // It came from the server.
	for _, r := range k.Options.Fields.Requirements() {
		value, found, _ := unstructured.NestedFieldNoCopy(content, k.fieldPath(r.Field)...)
		equal := found && fmt.Sprint(value) == r.Value || !found && slices.Contains([]string{"", "false", "0"}, r.Value)
		if equal == (r.Operator == selection.NotEquals) {
			return false
		}
	}
	return true
}

// fieldPath knows the two selectable fields that are not named as they are stored.
func (k *Kind) fieldPath(field string) []string {
	switch k.Resource.GVK.GroupKind().String() + " " + field {
	case "Job.batch status.successful":
		field = "status.succeeded"
	case "Event source":
		field = "source.component"
	}
	return strings.Split(field, ".")
}

// withScopeLabels returns given, plus the labels that the selector demands and
// given lacks, so that a child stays in sight.
func (k *Kind) withScopeLabels(given map[string]string) map[string]string {
	if k.Options.Labels == nil {
		return given
	}
	all := map[string]string{}
	requirements, _ := k.Options.Labels.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			all[r.Key()] = r.Values().List()[0]
		case selection.Exists:
			all[r.Key()] = "true"
		}
	}
	maps.Copy(all, given)
	return all
}

// unwatched asks for another pass in a while, since no event would tell of a
// change to what this one read.
func (k *Kind) unwatched(ctx context.Context) {
	pass.From(ctx).Note(func(a *pass.Notes) {
		if a.Poll == 0 || k.Options.Poll < a.Poll {
			a.Poll = k.Options.Poll
		}
	})
}

// Caches reports whether a whole object belongs in the cache as things stand.
func (k *Kind) Caches(obj object.Object) bool {
	return k.Options.Mode != Uncached && len(k.feedsFor(obj.GetNamespace())) > 0 && k.Selects(obj) &&
		(!k.Split() || !k.foreign(k.share(), k.entry(object.ShallowCopy(obj))))
}

// InScope reports whether the kind's watches cover a namespace.
func (k *Kind) InScope(namespace string) bool { return len(k.feedsFor(namespace)) > 0 }

// Watches returns how many watches of its own the kind keeps open when all is well.
func (k *Kind) Watches() int {
	if !k.ownsWatch() {
		return 0
	}
	return len(k.feedsFor(""))
}

func (k *Kind) ownsWatch() bool { return k.Options.Mode != Uncached && k.Options.Informer == nil }
