package sink

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
)

var message = event.Message{ID: "1", Source: "/s", Type: "t", Subject: "a \"é\" 100%\r\nX: y", Time: "2026-05-04T09:30:12Z", Body: []byte(`{"a":1}`)}

func lookupEnv(name string) (string, bool) {
	value, ok := map[string]string{"TOKEN": " hunter2\n", "TWO_LINES": "hunter2\nmore", "EMPTY": "", "BASE64": "x/a+b=#&?%", "LOGIN": "me:a@b"}[name]
	return value, ok
}

// post sends message to a server of the test's own. In c.URL, HOST stands for that.
func post(t *testing.T, c Collector, handler http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	c.URL = strings.Replace(c.URL, "HOST", server.Listener.Addr().String(), 1)
	c.LookupEnv, c.Transport, c.Timeout = lookupEnv, server.Client().Transport, time.Minute
	send, err := HTTP(c)
	if err != nil {
		t.Fatal(err)
	}
	return send(t.Context(), message)
}

func TestARequestIsInBinaryModeWithEncodedAttributes(t *testing.T) {
	c := Collector{URL: "http://HOST/hook?key=${TOKEN}", Headers: map[string]string{"authorization": "Bearer ${TOKEN}", "ce-cluster": "$5"}}
	err := post(t, c, func(_ http.ResponseWriter, r *http.Request) {
		for name, want := range map[string]string{
			"Content-Type": "application/json", "Ce-Specversion": "1.0", "Ce-Id": "1", "Ce-Source": "/s", "Ce-Type": "t", "Ce-Time": message.Time,
			"Ce-Subject": "a%20%22%C3%A9%22%20100%25%0D%0AX:%20y", "Authorization": "Bearer hunter2", "Ce-Cluster": "$5",
		} {
			if got := r.Header.Get(name); got != want {
				t.Errorf("%s: %q, want %q", name, got, want)
			}
		}
		body, _ := io.ReadAll(r.Body)
		if got := fmt.Sprintf("%s %s %s", r.Method, r.URL, body); got != `POST /hook?key=hunter2 {"a":1}` {
			t.Errorf("the request is %s", got)
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAVariableStaysOneValueInAQueryOrAPassword(t *testing.T) {
	const value = "x/a+b=#&?%"
	for url, want := range map[string][3]string{
		"http://HOST/?a=b&key=${BASE64}": {"", "", value},
		"http://me:${BASE64}@HOST/":      {"me", value, ""},
		"http://${LOGIN}@HOST/":          {"me", "a@b", ""},
	} {
		err := post(t, Collector{URL: url}, func(_ http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			if got := [3]string{user, password, r.URL.Query().Get("key")}; got != want {
				t.Errorf("%s gives %q, want %q", url, got, want)
			}
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTheStatusDecidesAndNoRedirectIsFollowed(t *testing.T) {
	for code, want := range map[int]string{
		200: "taken", 201: "taken", 204: "taken", 400: "refused", 413: "refused", 422: "refused",
		302: "failed", 307: "failed", 401: "failed", 404: "failed", 429: "failed", 500: "failed",
	} {
		var requests atomic.Int32
		err := post(t, Collector{URL: "http://HOST/webhook/east"}, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "because", code)
		})
		got := "failed"
		if err == nil {
			got = "taken"
		} else if errors.Is(err, ErrRefused) {
			got = "refused"
		}
		if got != want || requests.Load() != 1 || err != nil && !strings.Contains(err.Error(), "because") {
			t.Errorf("%d is %s after %d requests (%v), want %s", code, got, requests.Load(), err, want)
		}
	}
}

func TestRetryAfterIsHonouredWithinALimit(t *testing.T) {
	nextYear := time.Now().AddDate(1, 0, 0).UTC().Format(http.TimeFormat)
	for value, want := range map[string]time.Duration{"30": 30 * time.Second, "4000000000": maxRetryAfter, nextYear: maxRetryAfter, "-1": 0, "soon": 0} {
		err := post(t, Collector{URL: "http://HOST"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if verdict := errors.Classify(err); verdict.After != want || !verdict.Retries() {
			t.Errorf("Retry-After: %s gives %+v, want a retry after %v", value, verdict, want)
		}
	}
}

func TestNoErrorShowsASecret(t *testing.T) {
	echo := func(r *http.Request) string {
		user, password, _ := r.BasicAuth()
		return r.Header.Get("X-Key") + r.URL.Path + r.URL.RawQuery + user + password
	}
	for _, c := range []Collector{
		{URL: "http://HOST", Headers: map[string]string{"X-Key": "${TOKEN}"}},
		{URL: "http://HOST", Headers: map[string]string{"X-Key": "hunter2"}},
		{URL: "http://HOST/hunter2?key=hunter2"},
		{URL: "http://user:${TOKEN}@HOST"},
		{URL: "http://HOST/hooks/hunter2-and-more"},
	} {
		for name, handler := range map[string]http.HandlerFunc{
			"an echo": func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, strings.ToUpper(echo(r)), http.StatusBadRequest)
			},
			"a hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"not HTTP": func(w http.ResponseWriter, r *http.Request) {
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					fmt.Fprintf(conn, "%s\r\n\r\n", echo(r))
					conn.Close()
				}
			},
		} {
			if err := post(t, c, handler); err == nil || strings.Contains(strings.ToLower(err.Error()), "hunter2") {
				t.Errorf("%s from %s gives: %v", name, c.URL, err)
			}
		}
	}
}

func TestABadURLOrHeaderIsRefusedWithoutItsValue(t *testing.T) {
	const url = "https://collector.invalid"
	for _, c := range []struct{ url, name, value, want string }{
		{"collector.invalid/hunter2", "A", "b", "begins with http://"},
		{"http://a:hunter2@[", "A", "b", "begins with http://"},
		{url + "/${UNSET}", "A", "b", "sink: the environment variable UNSET"},
		{url, "A", "${UNSET}", "headers.A: the environment variable UNSET"},
		{url, "A", "${EMPTY}", "EMPTY is not set, or is empty"},
		{url, "A", "Bearer $TOKEN", "write ${NAME}"},
		{url + "?key=$TOKEN", "A", "b", "write ${NAME}"},
		{url, "A", "${TOKEN", "and then }"},
		{url, "A", "${TOKEN:-hunter2}", "and then }"},
		{url, "A", "${TWO_LINES}", "line break"},
		{url, "A", "Bearer\u00a0${TOKEN}", "no-break space"},
		{url, "A", "", "empty"},
		{url, "A: hunter2", "b", "HTTP forbids"},
		{url, "ce-id", "b", "sets this header itself"},
		{url, "content-type", "b", "sets this header itself"},
		{url, "other", "b", "twice"},
	} {
		_, err := HTTP(Collector{URL: c.url, Headers: map[string]string{c.name: c.value, "Other": "x"}, LookupEnv: lookupEnv})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gives: %v", c, err)
		}
	}
}

// fullDisk takes only so many bytes.
type fullDisk struct {
	strings.Builder
	room int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n, _ := d.Builder.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestARetryAfterATornLineGetsALineOfItsOwn(t *testing.T) {
	disk := &fullDisk{room: 3}
	send := Lines(disk)
	if send(t.Context(), message) == nil {
		t.Error("a torn line counts as delivered")
	}
	disk.room = 100
	if err := errors.Join(send(t.Context(), message), send(t.Context(), message)); err != nil || disk.String() != "{\"a\n{\"a\":1}\n{\"a\":1}\n" {
		t.Errorf("the output is %q, %v", disk.String(), err)
	}
}
