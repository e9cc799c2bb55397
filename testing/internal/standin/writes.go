package standin

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

var (
	// errStale ends a sync whose view was out of date. The next round sees what came between.
	errStale = errors.New("the object has changed")
	// errRefused ends a sync that validation or admission stopped. Each later round tries again.
	errRefused = errors.New("the server refused")
)

func newClient(config *rest.Config, version schema.GroupVersion) (rest.Interface, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.ContentType = "ktest-stand-in", runtime.ContentTypeProtobuf
	config.GroupVersion, config.NegotiatedSerializer = &version, scheme.Codecs.WithoutConversion()
	if config.APIPath = "/apis"; version.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientFor(config)
}

func (t *table[T]) request(verb string, obj T) *rest.Request {
	return t.client.Verb(verb).Namespace(obj.GetNamespace()).Resource(t.resource)
}

// save sends a request that answers with the stored object.
func (t *table[T]) save(r *rest.Request) (T, error) {
	saved := t.empty()
	if err := r.Do(t.set.ctx).Into(saved); err != nil {
		return saved, err
	}
	saved.SetManagedFields(nil)
	t.put(saved)
	t.set.wrote()
	return saved, nil
}

func (s *Set) wrote() {
	s.progress = true
	s.Wrote()
}

func isStale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// classify sorts the error of a write to an existing object.
func classify(err error) error {
	if isStale(err) {
		return errStale
	}
	return refusal(err)
}

func refusal(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return err
}

func (t *table[T]) create(obj T) (T, error) {
	saved, err := t.save(t.request("POST", obj).Body(obj))
	if err == nil {
		t.set.made[saved.GetUID()] = saved
	}
	return saved, refusal(err)
}

// update saves what edit changes in a copy of obj.
func (t *table[T]) update(obj T, edit func(T)) (T, error) {
	obj = object.Copy(obj).(T)
	edit(obj)
	saved, err := t.save(t.request("PUT", obj).Name(obj.GetName()).Body(obj))
	return saved, classify(err)
}

// updateStatus is update for the status. A refusal is the stand-in's own fault, and ends the test.
func (t *table[T]) updateStatus(obj T, edit func(T)) error {
	obj = object.Copy(obj).(T)
	edit(obj)
	_, err := t.save(t.request("PUT", obj).Name(obj.GetName()).SubResource("status").Body(obj))
	if isStale(err) {
		return errStale
	}
	return err
}

// delete deletes obj as it is in the view, unless that has been done.
func (t *table[T]) delete(obj T) error {
	if terminating(obj) {
		return nil
	}
	return t.deleteWithin(obj, nil)
}

func (t *table[T]) deleteWithin(obj T, gracePeriod *int64) error {
	options := &metav1.DeleteOptions{
		GracePeriodSeconds: gracePeriod,
		Preconditions:      &metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())},
	}
	if err := t.request("DELETE", obj).Name(obj.GetName()).Body(options).Do(t.set.ctx).Error(); err != nil {
		return classify(err)
	}
	// The answer does not say whether it has gone. The next refresh does.
	obj = object.Copy(obj).(T)
	obj.SetDeletionTimestamp(new(now()))
	obj.SetResourceVersion("")
	t.put(obj)
	t.set.wrote()
	return nil
}

// reports has the status that a stand-in last wrote for each object. It writes only what is news
// to itself, so a status that the test has stored stays until something else happens.
type reports[S any] map[types.UID]S

// seeded reports whether someone else has answered an object's spec before the stand-in saw it.
func (r reports[S]) seeded(obj metav1.Object, observedGeneration int64) bool {
	_, reported := r[obj.GetUID()]
	return !reported && observedGeneration == obj.GetGeneration()
}

// send calls write if status is news, or if the stored one does not answer the object's spec.
func (r reports[S]) send(obj metav1.Object, observedGeneration int64, status S, write func() error) error {
	if last, ok := r[obj.GetUID()]; ok && observedGeneration >= obj.GetGeneration() && equality.Semantic.DeepEqual(last, status) {
		return nil
	}
	if err := write(); err != nil {
		return err
	}
	r[obj.GetUID()] = status
	return nil
}

// thenReport calls report after a step that ended with err. A refusal must not keep the status back.
func thenReport(err error, report func() error) error {
	if err != nil && !errors.Is(err, errRefused) {
		return err
	}
	if reportErr := report(); reportErr != nil {
		return reportErr
	}
	return err
}
