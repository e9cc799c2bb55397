package apply

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// record is the object that holds a [carryOver] while neither the old child nor the new one exists.
// Whoever can write it can have any field put into the child. So it is no part of the owner, and lies
// beside the child or, if that is cluster-scoped, in a namespace that only administrators write to.
type record struct {
	Applier
	pass       *pass.Pass
	child, key object.Key
	medium     medium
}

// medium is a kind in which records are stored. Their names and contents never change.
type medium interface {
	kind() schema.GroupVersionKind
	encode(carried []byte) any
	decode(data json.RawMessage) ([]byte, error)
}

// inRevision uses the kind that Kubernetes has for controllers' snapshots, which no built-in role for users may write.
type inRevision struct{}

func (inRevision) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "ControllerRevision"}
}

func (inRevision) encode(carried []byte) any                   { return json.RawMessage(carried) }
func (inRevision) decode(data json.RawMessage) ([]byte, error) { return data, nil }

// inSecret keeps a Secret's values as closely guarded as they were.
type inSecret struct{}

const recordKey = "carried"

func (inSecret) kind() schema.GroupVersionKind { return secretKind.WithVersion("v1") }

func (inSecret) encode(carried []byte) any {
	return map[string]any{recordKey: base64.StdEncoding.EncodeToString(carried)}
}

func (inSecret) decode(data json.RawMessage) ([]byte, error) {
	var keys map[string][]byte
	err := json.Unmarshal(data, &keys)
	return keys[recordKey], err
}

func (a Applier) recordOf(p *pass.Pass, child object.Key) record {
	owner, kind := p.Found.Object, a.kind.Source.GroupKind()
	r := record{Applier: a, pass: p, child: child, medium: inRevision{}}
	if kind == secretKind {
		r.medium = inSecret{}
	}
	r.key.Namespace = cmp.Or(child.Namespace, metav1.NamespaceSystem)
	r.key.Name = "evenkeel-replacing-" + object.Digest(object.OwnerName(owner)+"/"+kind.String()+"/"+object.Name(child))
	return r
}

type recordResource struct{ get func() (*api.Resource, error) }

func (r record) resource(ctx context.Context) (*api.Resource, error) {
	resource, err := source.Local(r.kind.Source, func() *recordResource {
		return &recordResource{sync.OnceValues(func() (*api.Resource, error) { return r.kind.Cluster.Client.Unstructured(r.medium.kind()) })}
	}).get()
	if err == nil {
		_, err = resource.Info(ctx)
	}
	return resource, err
}

// load returns nil if there is no record.
func (r record) load(ctx context.Context) (*carryOver, error) {
	resource, err := r.resource(ctx)
	if err != nil {
		return nil, err
	}
	_, stored, err := resource.Get(ctx, r.key)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if source.NoteFailure(ctx, err); err != nil {
		return nil, err
	}
	var holder struct {
		Data json.RawMessage `json:"data"`
	}
	var c carryOver
	if err = json.Unmarshal(stored, &holder); err == nil {
		if stored, err = r.medium.decode(holder.Data); err == nil {
			err = utiljson.Unmarshal(stored, &c)
		}
	}
	if err != nil || c.UID == "" {
		return nil, fmt.Errorf("%s is damaged; delete it to go on without other writers' fields", resource.Describe(r.key))
	}
	return &c, nil
}

// save first tries each request that the replacement will need, so that a missing permission shows while nothing is lost.
func (r record) save(ctx context.Context, c *carryOver) error {
	err := r.remove(ctx)
	if err == nil {
		_, err = r.load(ctx)
	}
	if err == nil {
		err = r.create(api.WithDryRun(ctx), c)
	}
	if err == nil {
		err = r.pass.Owner.SetReplacing(ctx, r.kind.Resource.Known().Resource, r.child, true)
	}
	if err != nil {
		return err
	}
	return r.create(ctx, c)
}

func (r record) create(ctx context.Context, c *carryOver) error {
	resource, err := r.resource(ctx)
	if err != nil {
		return err
	}
	carried, _ := json.Marshal(c) // It came from JSON.
	obj := &unstructured.Unstructured{Object: map[string]any{"data": r.medium.encode(carried)}}
	obj.SetGroupVersionKind(r.medium.kind())
	obj.SetNamespace(r.key.Namespace)
	obj.SetName(r.key.Name)
	// Only an owner that can get no finalizer is named: a foreground delete would take the record too soon.
	if owner := r.pass.Found.Object; r.pass.Found.Terminating() && object.Referable(owner, r.key.Namespace) {
		apiVersion, kind := owner.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
		obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}})
	}
	_, err = resource.Create(ctx, obj, pass.UpdateManager(ctx))
	source.NoteFailure(ctx, err)
	return err
}

func (r record) remove(ctx context.Context) error {
	resource, err := r.resource(ctx)
	if err == nil {
		_, err = resource.Delete(ctx, r.key, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	source.NoteFailure(ctx, err)
	return err
}

// discard ends the replacement.
func (r record) discard(ctx context.Context) error {
	if err := r.remove(ctx); err != nil {
		return err
	}
	return r.pass.Owner.SetReplacing(ctx, r.kind.Resource.Known().Resource, r.child, false)
}
