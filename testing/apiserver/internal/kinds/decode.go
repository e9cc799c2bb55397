package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Decode reads JSON, prunes it and sets defaults. Strict holds a complaint for
// each unknown or repeated field.
func (k *Kind) Decode(data []byte) (obj Object, strict []error, err error) {
	obj = k.New()
	if c, ok := obj.(*Custom); ok {
		strict, err = c.decode(data)
		if err == nil {
			var unknown []string
			unknown, err = k.schema.PruneRequest(c.Content)
			for _, path := range unknown {
				strict = append(strict, fmt.Errorf("unknown field %q", path))
			}
		}
	} else {
		strict, err = kjson.UnmarshalStrict(data, obj)
	}
	if err != nil {
		return nil, nil, err
	}
	k.Default(obj)
	return obj, strict, nil
}

func (c *Custom) decode(data []byte) (strict []error, err error) {
	var top map[string]json.RawMessage
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &top); err != nil {
		return nil, err
	}
	c.APIVersion, c.Kind = "", ""
	for name, raw := range top {
		var value any
		var into any = &value
		switch name {
		case "apiVersion":
			into = &c.APIVersion
		case "kind":
			into = &c.Kind
		case "metadata":
			into = &c.ObjectMeta
		}
		complaints, err := kjson.UnmarshalStrict(raw, into)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, complaint := range complaints {
			if f, ok := errors.AsType[kjson.FieldError](complaint); ok {
				f.SetFieldPath(name + "." + f.FieldPath())
			}
		}
		strict = append(strict, complaints...)
		if into == &value {
			c.Content[name] = value
		}
	}
	if c.Kind == "" {
		return nil, errors.New("Object 'Kind' is missing")
	}
	return strict, nil
}

// FromMap builds an object from a copy of JSON data. It sets no defaults.
func (k *Kind) FromMap(data map[string]any) (Object, error) {
	obj := k.New()
	c, ok := obj.(*Custom)
	if !ok {
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(data, obj)
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		return obj, err
	}
	c.Content = structural.Copy(data)
	metadata, _ := c.Content["metadata"].(map[string]any)
	delete(c.Content, "apiVersion")
	delete(c.Content, "kind")
	delete(c.Content, "metadata")
	return c, runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &c.ObjectMeta)
}

// Default sets defaults in obj.
func (k *Kind) Default(obj Object) {
	c, ok := obj.(*Custom)
	if !ok {
		builtin.Default(obj)
		return
	}
	if k.GroupResource() == Definitions() {
		defaultDefinition(c)
	}
	k.schema.Default(c.Content)
}

// Validate checks all but the metadata. Old is nil on a create.
func (k *Kind) Validate(obj, old Object) field.ErrorList {
	c, ok := obj.(*Custom)
	if !ok {
		return builtin.Validate(obj, old)
	}
	return k.validateCustom(c, old)
}

// Convert returns a copy of obj, which is of another version, as this one. A
// custom object is pruned, but does not get this version's defaults.
func (k *Kind) Convert(obj Object) Object {
	out := Copy(obj)
	if c, ok := out.(*Custom); ok {
		k.schema.Prune(c.Content)
	} else if obj.GetObjectKind().GroupVersionKind() != k.GroupVersionKind {
		out = builtin.OtherVersion(out).(Object)
	}
	out.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return out
}

// Read is Convert for a stored object. Its CRD may have changed since, so it first
// gets the present defaults of the version that it was stored in.
func (k *Kind) Read(stored Object) Object {
	for _, v := range k.versions {
		if !v.Typed() && v.GroupVersionKind == stored.GetObjectKind().GroupVersionKind() {
			stored = v.Stored(stored)
		}
	}
	return k.Convert(stored)
}

// Fields returns what a field selector can ask about obj.
func (k *Kind) Fields(obj Object) fields.Set {
	set := builtin.Fields(obj)
	set["metadata.name"], set["metadata.namespace"] = obj.GetName(), obj.GetNamespace()
	for _, path := range k.selectable {
		set[path] = ""
		if v, _, _ := unstructured.NestedFieldNoCopy(obj.(*Custom).Content, strings.Split(path, ".")...); v != nil {
			set[path] = fmt.Sprint(v)
		}
	}
	return set
}
