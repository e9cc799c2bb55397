package errors_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	plain     = io.EOF
	permanent = errors.Permanent(plain)
	waiting   = errors.Waiting("Scaling", "%d of %d", 1, 2)
	conflict  = apierrors.NewConflict(schema.GroupResource{Resource: "pods"}, "a", plain)
	throttled = apierrors.NewTooManyRequests("busy", 7)

	retried = errors.Verdict{Failed: true, Backoff: true}
)

func TestEachErrorHasItsVerdictAlsoWhenWrapped(t *testing.T) {
	for name, c := range map[string]struct {
		err     error
		want    errors.Verdict
		retries bool
	}{
		"plain":                {plain, retried, true},
		"timeout":              {context.DeadlineExceeded, retried, true},
		"temporary":            {errors.Temporary(plain), retried, true},
		"permanent":            {permanent, errors.Verdict{Failed: true}, false},
		"requeue":              {errors.RequeueAfter(plain, time.Hour), errors.Verdict{Failed: true, After: time.Hour}, true},
		"requeue now":          {errors.RequeueAfter(plain, 0), retried, true},
		"requeue in the past":  {errors.RequeueAfter(plain, -time.Hour), retried, true},
		"waiting":              {waiting, errors.Verdict{Poll: true, Reason: "Scaling"}, true},
		"skip":                 {errors.Skip, errors.Verdict{Skip: true}, false},
		"conflict":             {conflict, errors.Verdict{Conflict: true, Backoff: true}, true},
		"already exists":       {apierrors.NewAlreadyExists(schema.GroupResource{}, "a"), retried, true},
		"retry-after":          {throttled, errors.Verdict{Failed: true, After: 7 * time.Second, RetryAfter: 7 * time.Second}, true},
		"temporary 429":        {errors.Temporary(throttled), errors.Verdict{Failed: true, Backoff: true, RetryAfter: 7 * time.Second}, true},
		"outer class":          {errors.Temporary(permanent), retried, true},
		"class over conflict":  {errors.Permanent(conflict), errors.Verdict{Failed: true}, false},
		"reason keeps class":   {errors.WithReason(permanent, "Bad"), errors.Verdict{Failed: true, Reason: "Bad"}, false},
		"class keeps reason":   {errors.Permanent(waiting), errors.Verdict{Failed: true, Reason: "Scaling"}, false},
		"outer reason":         {errors.WithReason(waiting, "Other"), errors.Verdict{Poll: true, Reason: "Other"}, true},
		"no cause":             {&errors.ReconcileError{}, retried, true},
		"nil ReconcileError":   {(*errors.ReconcileError)(nil), retried, true},
		"nil StatusError":      {(*apierrors.StatusError)(nil), retried, true},
		"wrapper around a nil": {&fs.PathError{}, retried, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, err := range []error{c.err, &fs.PathError{Err: c.err}, errors.Join(nil, c.err)} {
				if got := errors.Classify(err); got != c.want || got.Retries() != c.retries {
					t.Errorf("in a %T: got %+v, want %+v", err, got, c.want)
				}
			}
		})
	}
}

func TestAJoinTakesTheSoonestRetryAndTheWorstConditionsInEitherOrder(t *testing.T) {
	for name, c := range map[string]struct {
		a, b error
		want errors.Verdict
	}{
		"permanent, plain":    {permanent, plain, retried},
		"permanent, waiting":  {permanent, waiting, errors.Verdict{Failed: true, Poll: true}},
		"two delays":          {errors.RequeueAfter(plain, time.Hour), throttled, errors.Verdict{Failed: true, After: 7 * time.Second, RetryAfter: 7 * time.Second}},
		"permanent, delay":    {permanent, throttled, errors.Verdict{Failed: true, After: 7 * time.Second, RetryAfter: 7 * time.Second}},
		"skip, plain":         {errors.Skip, plain, retried},
		"skip, waiting":       {errors.Skip, waiting, errors.Verdict{Poll: true, Reason: "Scaling"}},
		"skip, skip":          {errors.Skip, errors.Skip, errors.Verdict{Skip: true}},
		"skip, conflict":      {errors.Skip, conflict, errors.Verdict{Conflict: true, Backoff: true}},
		"conflict, permanent": {conflict, permanent, retried},
		"conflict, waiting":   {conflict, waiting, errors.Verdict{Poll: true, Backoff: true, Reason: "Scaling"}},
		"the worse reason":    {errors.WithReason(permanent, "Bad"), waiting, errors.Verdict{Failed: true, Poll: true, Reason: "Bad"}},
		"the only reason":     {errors.WithReason(permanent, "Bad"), permanent, errors.Verdict{Failed: true, Reason: "Bad"}},
	} {
		for _, parts := range [][]error{{c.a, c.b}, {c.b, c.a}} {
			for _, err := range []error{errors.Join(parts...), fmt.Errorf("%w: %w", parts[0], parts[1]), utilerrors.NewAggregate(parts)} {
				if got := errors.Classify(err); got != c.want {
					t.Errorf("%s in a %T: got %+v, want %+v", name, err, got, c.want)
				}
			}
		}
	}
}

func TestNilStaysNil(t *testing.T) {
	wrapped := []error{errors.Temporary(nil), errors.Permanent(nil), errors.RequeueAfter(nil, time.Second), errors.WithReason(nil, "A"), errors.Join(nil)}
	if i := slices.IndexFunc(wrapped, func(err error) bool { return err != nil }); i >= 0 {
		t.Errorf("wrapper %d made %#v of nil", i, wrapped[i])
	}
	if v := errors.Classify(nil); v != (errors.Verdict{}) || v.Retries() {
		t.Errorf("the verdict on nil is %+v", v)
	}
}

func TestAClassLeavesTheTextAndTheCauseAsTheyWere(t *testing.T) {
	err := errors.WithReason(errors.Permanent(conflict), "Bad")
	var status *apierrors.StatusError
	if err.Error() != conflict.Error() || !errors.Is(err, conflict) || !errors.As(err, &status) || !apierrors.IsConflict(errors.Unwrap(err)) {
		t.Errorf("%v hides its cause", err)
	}
	if e, ok := errors.AsType[*errors.ReconcileError](fmt.Errorf("outer: %w", waiting)); !ok || e.Error() != "1 of 2" {
		t.Errorf("found %v", e)
	}
}

func TestAReconcileErrorWithNoCauseCanStillBeReadAndSearched(t *testing.T) {
	for _, err := range []*errors.ReconcileError{nil, {}, {Reason: "Bad"}} {
		if err.Error() == "" || errors.Is(err, plain) {
			t.Errorf("%#v has no text, or has a cause", err)
		}
	}
}
