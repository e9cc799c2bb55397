package registry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// Selection is the set of objects that a list or a watch asks for.
type Selection struct {
	Scope store.Scope
	// Version is the resourceVersion in the request, or zero.
	Version uint64

	kind   *kinds.Kind
	labels labels.Selector
	fields fields.Selector
}

// Select checks the selectors and the resourceVersion of a list or a watch.
func (q *Request) Select(options *internalversion.ListOptions) (*Selection, error) {
	s := &Selection{Scope: store.Scope(q.key()), kind: q.Kind, labels: labels.Everything(), fields: fields.Everything()}
	if options.LabelSelector != nil {
		s.labels = options.LabelSelector
	}
	if options.FieldSelector != nil {
		s.fields = options.FieldSelector
	}
	for _, requirement := range s.fields.Requirements() {
		if !q.Kind.Fields(q.Kind.New()).Has(requirement.Field) {
			return nil, apierrors.NewBadRequest("field label not supported: " + requirement.Field)
		}
	}
	if name, ok := s.fields.RequiresExactMatch("metadata.name"); ok && q.Name == "" {
		s.Scope.Name = name
	}
	if options.ResourceVersion != "" {
		var err error
		if s.Version, err = strconv.ParseUint(options.ResourceVersion, 10, 64); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %q", options.ResourceVersion))
		}
	}
	return s, nil
}

// Matches reports whether e, which is in scope or nil, is selected.
func (s *Selection) Matches(e *store.Entry) bool {
	return e != nil && s.labels.Matches(labels.Set(e.Object.GetLabels())) &&
		(s.fields.Empty() || s.fields.Matches(s.kind.Fields(e.As(s.kind))))
}

// CheckReached refuses a resourceVersion that lies in the future.
func (r *Registry) CheckReached(version uint64) error {
	current := r.Store.Version()
	if version <= current {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, current), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"}}
	return err
}

// Page is the answer to a list.
type Page struct {
	metav1.ListMeta
	Items []*store.Entry
}

// cursor is the content of a continue token.
type cursor struct {
	Version uint64 `json:"rv"`
	After   string `json:"after"`
}

func startOf(s *Selection, options *internalversion.ListOptions) (c cursor, err error) {
	if options.Continue == "" {
		if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact || options.ResourceVersionMatch == "" && options.Limit > 0 {
			c.Version = s.Version
		}
		return c, nil
	}
	if s.Version != 0 {
		return c, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	data, err := base64.RawURLEncoding.DecodeString(options.Continue)
	if err != nil || json.Unmarshal(data, &c) != nil || c.Version == 0 {
		return c, apierrors.NewBadRequest("invalid continue token")
	}
	return c, nil
}

// List returns one page. All pages of a list have the same resourceVersion.
func (r *Registry) List(q *Request, options *internalversion.ListOptions) (*Page, error) {
	s, err := q.Select(options)
	if err != nil {
		return nil, err
	}
	start, err := startOf(s, options)
	if err != nil {
		return nil, err
	}
	if err := r.CheckReached(max(s.Version, start.Version)); err != nil {
		return nil, err
	}
	entries, version, err := r.Store.List(s.Scope, start.Version)
	if err != nil {
		return nil, err
	}
	entries = entries[sort.Search(len(entries), func(i int) bool { return entries[i].Position() > start.After }):]
	entries = slices.DeleteFunc(entries, func(e *store.Entry) bool { return !s.Matches(e) })
	page := &Page{ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatUint(version, 10)}, Items: entries}
	// The real server serves resourceVersion "0" from its watch cache, which ignores the limit.
	if rest := int64(len(entries)) - options.Limit; options.Limit > 0 && rest > 0 && options.ResourceVersion != "0" {
		page.Items = entries[:options.Limit]
		token, err := json.Marshal(cursor{Version: version, After: page.Items[options.Limit-1].Position()})
		if err != nil {
			return nil, err
		}
		page.Continue = base64.RawURLEncoding.EncodeToString(token)
		if s.labels.Empty() && s.fields.Empty() {
			page.RemainingItemCount = &rest
		}
	}
	return page, nil
}

// DeleteCollection deletes what a list finds, and returns that list.
func (r *Registry) DeleteCollection(ctx context.Context, q *Request, list *internalversion.ListOptions, options *metav1.DeleteOptions) (*Page, error) {
	page, err := r.List(q, list)
	if err != nil {
		return nil, err
	}
	for _, e := range page.Items {
		one := *q
		one.Namespace, one.Name = e.Object.GetNamespace(), e.Object.GetName()
		if _, _, err := r.Delete(ctx, &one, options); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return page, nil
}
