package elect

import (
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestUnsafeOptionsAreRefused(t *testing.T) {
	const s = time.Second
	times := func(lease, renew, retry time.Duration) Options {
		return Options{Namespace: "n", Name: "l", LeaseDuration: lease, RenewDeadline: renew, RetryPeriod: retry}
	}
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{Name: "l"}, "needs a Namespace"},
		{Options{Namespace: "a.b", Name: "l"}, `Namespace "a.b"`},
		{Options{Namespace: "n", Name: "../l"}, `Name "../l"`},
		{times(-s, 0, 0), "LeaseDuration is -1s"},
		{times(s, 0, 0), "LeaseDuration is 1s"},
		{times(2500*time.Millisecond, 0, 0), "whole seconds"},
		{times(0, -s, 0), "RenewDeadline is -1s"},
		{times(0, 0, -s), "RetryPeriod is -1s"},
		{times(0, 2*s, 2*s), "1.2 times"},
		{times(0, 20*s, 0), "must exceed"},
		{times(15*s, 14*s, 2*s), "by 2s or more"},
		{times(3*s, 5*s/2, s/10), "by 1s or more"},
	} {
		if _, err := New(&rest.Config{}, test.options); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", test.options, err, test.want)
		}
	}
	for _, config := range []*rest.Config{nil, {Host: "https://example.invalid", TLSClientConfig: rest.TLSClientConfig{CAData: []byte("x")}}} {
		if _, err := New(config, times(0, 0, 0)); err == nil {
			t.Errorf("%v was accepted", config)
		}
	}
}

func TestDefaultsFollowTheLeaseDuration(t *testing.T) {
	o, err := Options{Namespace: "n", Name: "l"}.complete()
	if err != nil || o.LeaseDuration != 15*time.Second || o.RenewDeadline != 10*time.Second || o.RetryPeriod != 2*time.Second {
		t.Errorf("got %+v, %v", o, err)
	}
	for d := 2 * time.Second; d < time.Minute; d += time.Second {
		if _, err := (Options{Namespace: "n", Name: "l", LeaseDuration: d}).complete(); err != nil {
			t.Error(err)
		}
	}
}

func TestIdentitiesAreUnique(t *testing.T) {
	o := Options{Namespace: "n", Name: "l", Identity: "pod"}
	a, _ := o.complete()
	b, _ := o.complete()
	if a.Identity == b.Identity || !strings.HasPrefix(a.Identity, "pod_") {
		t.Errorf("got %q and %q", a.Identity, b.Identity)
	}
}
