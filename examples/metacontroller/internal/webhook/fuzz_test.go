package webhook

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

func FuzzRetryAfterIsItsSecondsUpToTheLimit(f *testing.F) {
	for _, seed := range []string{"0", " 7 ", "18446744073709551615", "99999999999999999999", "-1", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		got, number := retryAfter(header), strings.TrimSpace(header)
		seconds, _ := strconv.ParseFloat(number, 64) // Too many digits give infinity.
		if got > maxRetryAfter || strings.Trim(number, "0123456789") == "" && got != time.Duration(min(seconds, maxRetryAfter.Seconds()))*time.Second {
			t.Errorf("got %v", got)
		}
	})
}

func FuzzAnEndpointShowsItsHostAndNoCredential(f *testing.F) {
	for _, seed := range []string{"https://u:p@hook.invalid:8443/a%2Fb?token=t#f", "HTTP://[::1%25lo]/", "http:///x", "hook.invalid/sync"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		e, err := Resolve(t.Context(), &api.Hook{Webhook: &api.Webhook{URL: address}}, nil, nil)
		if err != nil {
			return
		}
		given, _ := url.Parse(address) // Resolve has parsed it.
		if shown, err := url.Parse(e.String()); err != nil || shown.Host != given.Host || shown.User != nil || shown.RawQuery != "" {
			t.Errorf("it is shown as %s: %v", e, err)
		}
	})
}
