// Package bind answers the actions of a generated fake clientset from an API server.
package bind

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	clienttesting "k8s.io/client-go/testing"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Server replaces a fake clientset's object tracker.
type Server struct {
	// Context ends the watches, since actions carry none.
	Context context.Context
	Client  dynamic.Interface
	// Scheme has the Go types of the fake's kinds.
	Scheme *runtime.Scheme
}

// React answers any action but a watch.
func (s Server) React(action clienttesting.Action) (bool, runtime.Object, error) {
	answer, err := s.send(action)
	if err != nil || answer == nil {
		return true, nil, err
	}
	obj, err := s.typed(answer)
	return true, obj, err
}

func (s Server) send(action clienttesting.Action) (runtime.Unstructured, error) {
	ctx, client := s.Context, s.Client.Resource(action.GetResource()).Namespace(action.GetNamespace())
	var subresource []string
	if name := action.GetSubresource(); name != "" {
		subresource = strings.Split(name, "/")
	}
	switch a := action.(type) {
	case clienttesting.GetActionImpl:
		return client.Get(ctx, a.Name, a.GetOptions, subresource...)
	case clienttesting.ListActionImpl:
		return client.List(ctx, a.ListOptions)
	case clienttesting.CreateActionImpl:
		obj, err := s.untyped(a.Object)
		if err != nil {
			return nil, err
		}
		if a.Name != "" {
			obj.SetName(a.Name)
		}
		return client.Create(ctx, obj, a.CreateOptions, subresource...)
	case clienttesting.UpdateActionImpl:
		obj, err := s.untyped(a.Object)
		if err != nil {
			return nil, err
		}
		return client.Update(ctx, obj, a.UpdateOptions, subresource...)
	case clienttesting.PatchActionImpl:
		return client.Patch(ctx, a.Name, a.PatchType, a.Patch, a.PatchOptions, subresource...)
	case clienttesting.DeleteActionImpl:
		return nil, client.Delete(ctx, a.Name, a.DeleteOptions, subresource...)
	case clienttesting.DeleteCollectionActionImpl:
		return nil, client.DeleteCollection(ctx, a.DeleteOptions, a.ListOptions)
	}
	if action.GetVerb() == "get" && action.GetResource().Version == "" {
		return nil, nil // Fake discovery, which answers from its own fields.
	}
	return nil, fmt.Errorf("ktest: cannot send %s %s/%s to the server; prepend a reactor for it", action.GetVerb(), action.GetResource().Resource, action.GetSubresource())
}

// Watch answers a watch.
func (s Server) Watch(action clienttesting.Action) (bool, watch.Interface, error) {
	a, ok := action.(clienttesting.WatchActionImpl)
	if !ok {
		return false, nil, nil
	}
	source, err := s.Client.Resource(a.Resource).Namespace(a.Namespace).Watch(s.Context, a.ListOptions)
	if err != nil {
		return true, nil, err
	}
	// watch.Filter would leave its goroutine behind if the reader stops first.
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case event, open := <-source.ResultChan():
				if !open {
					return
				}
				select {
				case events <- s.typedEvent(event):
				case <-proxy.StopChan():
					return
				case <-s.Context.Done():
					return
				}
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return true, proxy, nil
}

func (s Server) typedEvent(event watch.Event) watch.Event {
	from, ok := event.Object.(runtime.Unstructured)
	if !ok {
		return event
	}
	obj, err := s.typed(from)
	if err != nil {
		return watch.Event{Type: watch.Error, Object: &metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}}
	}
	return watch.Event{Type: event.Type, Object: obj}
}

func (s Server) typed(from runtime.Unstructured) (runtime.Object, error) {
	obj, err := s.Scheme.New(from.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, fmt.Errorf("ktest: pass the kind's AddToScheme to Bind: %w", err)
	}
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructured(from.UnstructuredContent(), obj)
}

func (s Server) untyped(from runtime.Object) (*unstructured.Unstructured, error) {
	kinds, _, err := s.Scheme.ObjectKinds(from)
	if err != nil {
		return nil, fmt.Errorf("ktest: pass the kind's AddToScheme to Bind: %w", err)
	}
	fields, err := object.Fields(from)
	obj := &unstructured.Unstructured{Object: fields}
	obj.SetGroupVersionKind(kinds[0])
	return obj, err
}
