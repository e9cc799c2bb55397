package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// merge returns the object that the job should leave.
func (j *job) merge(ctx context.Context, desired fieldset.Desired, stored fieldset.Stored) (_ fieldset.Merged, err error) {
	merged := desired.Merge(stored, func(p fieldset.Path) (keeps bool) {
		if err == nil {
			keeps, err = j.isReplicas(ctx, p, stored.Values)
		}
		return keeps
	})
	if err != nil {
		return merged, err
	}
	if cause := j.rules().settle(mergeInput{desired, stored}, &merged); cause != nil {
		invalid := apierrors.NewInvalid(j.kind.Resource.GVK.GroupKind(), j.key.Name, field.ErrorList{cause})
		return merged, fmt.Errorf("cannot apply %s: %w", j.kind.Resource.Describe(j.key), invalid)
	}
	return merged, nil
}

// reshape writes the whole result of the apply with one patch, so that a workload never has a template
// that is half changed. refusal is the server's answer to the apply itself, if that was tried.
func (j *job) reshape(ctx context.Context, desired fieldset.Desired, live *cache.Entry, refusal error) (*cache.Entry, error) {
	if refusal != nil && j.hopeless(desired, live, refusal) {
		return nil, refusal
	}
	d, err := j.draft(ctx, desired, live)
	if err != nil {
		return nil, err
	}
	if refusal == nil {
		now, err := d.write(ctx, nil)
		if refusal = err; !refused(err) || j.hopeless(desired, live, err) {
			return now, err
		}
	}
	obstacles, found, err := d.obstacles(refusal, func(fields map[string]any) error {
		_, err := d.try(ctx, fields)
		return err
	})
	if err != nil {
		return nil, err
	} else if !found {
		known := j.memory().recall(j.key, j.manager)
		known.refused, known.refusedAt = refusalOf(desired, live, refusal), time.Now()
		j.memory().remember(j.key, j.manager, known)
		return nil, refusal
	}
	return d.write(ctx, obstacles)
}

// hopeless reports whether it is known that no removal would change the server's mind.
func (j *job) hopeless(desired fieldset.Desired, live *cache.Entry, refusal error) bool {
	known := j.memory().recall(j.key, j.manager)
	return !removalMayHelp(refusal) || known.refused == refusalOf(desired, live, refusal) && time.Since(known.refusedAt) < serverFactsLifetime
}

// refusalOf sums up a refusal.
func refusalOf(desired fieldset.Desired, live *cache.Entry, refusal error) fieldset.Fingerprint {
	var fields []string
	for _, cause := range causesOf(refusal) {
		fields = append(fields, cause.Field)
	}
	slices.Sort(fields)
	return desired.At([]any{specVersion(live), fields})
}

// adopt follows a reshape, whose changes belong to [pass.ReshapeManager]. An apply takes over those that we name,
// and the rest are defaults, which no one should own. If this is cut short, the next step takes them all.
func (j *job) adopt(ctx context.Context, desired fieldset.Desired, live *cache.Entry) (_ *cache.Entry, done bool, err error) {
	helper := pass.ReshapeManager(j.manager)
	changed := slices.Contains(live.Managers(), helper)
	if !changed && j.satisfied(desired, live) {
		return live, false, nil
	}
	if live, err = j.send(ctx, desired.Body, live); err != nil {
		return nil, false, err
	}
	if j.rememberResult(ctx, desired, live); !changed {
		return live, true, nil
	}
	live, err = j.inherit(ctx, live, func(entries managedFields) (managedFields, error) {
		return slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == helper }), nil
	})
	return live, false, err
}
