package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/openapi"
)

func (j *job) describe(ctx context.Context, body map[string]any) fieldset.Desired {
	resource := j.kind.Resource
	return fieldset.Desired{
		Body: body, Values: body, Child: j.child(),
		BuiltIn: resource.BuiltIn(), Unstructured: resource.GoType().Implements(reflect.TypeFor[runtime.Unstructured]()),
		Schema: sync.OnceValue(func() *openapi.Schema { return j.schemas().get(ctx) }),
	}
}

// desire makes of body what the server needs to be sent.
func (j *job) desire(ctx context.Context, body map[string]any) error {
	d := j.describe(ctx, body)
	if !d.BuiltIn && d.Schema() == nil {
		if err := j.schemas().outage(); err != nil {
			return fmt.Errorf("cannot apply %s without its OpenAPI schema: %w", j.kind.Resource.Describe(j.key), err)
		}
	}
	if !d.BuiltIn {
		d.WereEmpty = j.memory().recall(j.key, j.manager).emptyLists
	}
	if j.Typed == nil {
		d.DropNulls()
	} else if !d.BuiltIn {
		d.FillRequired(sync.OnceValue(func() map[string]any {
			whole, _ := object.JSON(j.Typed) // It has been encoded before.
			return whole
		}))
	}
	if err := d.FoldEnv(); err != nil {
		return errors.Permanent(fmt.Errorf("cannot apply %s: %w", j.kind.Resource.Describe(j.key), err))
	}
	j.rules().prepare(&d)

	defaulted, known := false, true
	if !d.Unstructured && j.Typed == nil {
		d.Values, known = j.throughGoType(body)
	}
	if !known {
		d.Values = nil
	} else if !d.BuiltIn {
		if body, defaulted = fieldset.WithDefaults(body, d.Schema()); d.Unstructured {
			d.Values = body
		} else if defaulted {
			d.Values, _ = j.throughGoType(body)
		}
	}
	j.asked, j.desired = d, d
	return nil
}

// throughGoType returns fields as the cache would show them, or nil. known is false if that loses a field.
func (a Applier) throughGoType(fields map[string]any) (view map[string]any, known bool) {
	obj := a.kind.Resource.New()
	data, _ := json.Marshal(fields) // It came from JSON.
	unknown, err := kjson.UnmarshalStrict(data, obj, kjson.DisallowUnknownFields)
	if err != nil {
		return nil, false
	}
	view, _ = fieldset.View(obj, nil)
	return view, len(unknown) == 0
}

// desireAgain reports whether a refused apply is different by the newest schema of a custom kind.
func (j *job) desireAgain(ctx context.Context) bool {
	if j.desired.BuiltIn || j.Fields == nil || !j.schemas().renew(ctx, j.desired.Schema()) {
		return false
	}
	refusedBody := j.asked.At(nil)
	body, err := j.Fields()
	if err == nil {
		_, err = j.complete(ctx, j.pass, body, j.Relation)
	}
	return err == nil && j.desire(ctx, body) == nil && j.asked.At(nil) != refusedBody
}

// relent reports whether the job has blank values that live does without, and then leaves them out.
func (j *job) relent(live *cache.Entry) bool {
	if j.desired.BuiltIn {
		return false
	}
	before := j.desired.At(nil)
	j.asked, j.desired = j.asked.Lenient(j.stored(live)), j.desired.Lenient(j.stored(live))
	return j.desired.At(nil) != before
}
