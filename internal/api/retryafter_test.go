package api

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// comeBack answers every request with a 503.
type comeBack struct {
	retryAfter, contentType, body string
	requests                      int
}

func (c *comeBack) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests++
	header := http.Header{"Content-Type": {c.contentType}, "Retry-After": {c.retryAfter}}
	return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: header, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func TestRetryAfterReachesTheErrorInEveryFormWithNoHiddenRetry(t *testing.T) {
	const (
		json   = "application/json"
		status = `{"apiVersion":"v1","kind":"Status","status":"Failure","message":"shutting down","code":503}`
	)
	synctest.Test(t, func(t *testing.T) {
		date := func(in time.Duration) string { return time.Now().Add(in).UTC().Format(http.TimeFormat) }
		for name, c := range map[string]struct {
			comeBack
			want int
		}{
			"with text":     {comeBack{"7", "text/plain", "shutting down", 0}, 7},
			"with a Status": {comeBack{"7", json, status, 0}, 7},
			"with a page":   {comeBack{"7", "text/html", strings.Repeat("shutting down ", 500), 0}, 7},
			"a date":        {comeBack{date(time.Minute), json, status, 0}, 60},
			"a past date":   {comeBack{date(-time.Minute), json, status, 0}, 0},
			"nonsense":      {comeBack{"soon", json, status, 0}, 0},
		} {
			r, key := configMaps(t, &rest.Config{Host: "http://server", Transport: &c.comeBack}), object.Key{Namespace: "n", Name: "a"}
			_, _, getErr := r.Get(t.Context(), key)
			_, patchErr := r.Patch(t.Context(), key, "", types.MergePatchType, []byte("{}"), "m")
			for _, err := range []error{getErr, patchErr} {
				if got, _ := apierrors.SuggestsClientDelay(err); got != c.want || !apierrors.IsServiceUnavailable(err) {
					t.Errorf("%s: got %d seconds from %v, want %d", name, got, err, c.want)
				}
			}
			if c.requests != 2 {
				t.Errorf("%s: %d requests, want 2", name, c.requests)
			}
		}
	})
}

func TestARetryAfterDateCountsFromTheSendersClock(t *testing.T) {
	resp := &http.Response{Header: http.Header{"Date": {"Mon, 01 Jan 2125 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2125 00:00:07 GMT"}}}
	if keepRetryAfter(resp); resp.Header.Get("Retry-After") != "7" {
		t.Errorf("Retry-After is %s, want 7", resp.Header.Get("Retry-After"))
	}
}
