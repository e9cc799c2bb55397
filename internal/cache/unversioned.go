package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// openUnversioned opens a watch for a server that has given no resourceVersion to continue from, as some
// aggregated ones do. Such a watch begins at the present, and never reports a deletion from
// before that. So a list follows, which covers the time in which no watch was open.
func (i *Informer) openUnversioned(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	w, err := i.open(ctx, opts)
	if err != nil {
		return nil, err
	}
	opened := i.last
	if err = i.replaceFromList(ctx); err != nil {
		w.Stop()
		return nil, err
	}
	i.last = opened
	return w, nil
}

func (i *Informer) replaceFromList(ctx context.Context) error {
	list, err := i.list(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var entries []any
	if err := meta.EachListItem(list, func(e runtime.Object) error {
		entries = append(entries, e)
		return nil
	}); err != nil {
		return err
	}
	return sink{i}.Replace(entries, list.(metav1.ListInterface).GetResourceVersion())
}
