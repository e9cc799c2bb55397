package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrLost is what a client gets for a response that was lost.
var ErrLost = errors.New("the test dropped the response")

// Verdict is what happens to one request. The zero Verdict lets it through.
type Verdict struct {
	// Err, if set, fails the request, and the server never sees it. An API
	// status error becomes a response, and any other as a broken connection.
	Err error
	// Lose drops the server's response.
	Lose bool
}

// Wire is shared by all the clients of the controllers in one test.
type Wire struct {
	// Judge is called before each request.
	Judge func(Request) Verdict
	// Done is called after each request.
	Done func(Request)
	// Generated is called for each create that has a generateName, before Judge.
	Generated func(name, prefix string)

	unanswered atomic.Int32

	mu    sync.Mutex
	gates map[string]*gate
}

// Wrap returns a transport that goes through w.
func (w *Wire) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{w, next} }

// Waiting reports whether there is a request for which Done has yet to return.
func (w *Wire) Waiting() bool { return w.unanswered.Load() > 0 }

type transport struct {
	*Wire
	next http.RoundTripper
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.unanswered.Add(1)
	defer t.unanswered.Add(-1)
	r, ok := Parse(req)
	if !ok {
		return t.next.RoundTrip(req)
	}
	if r.Verb == "create" && r.Name == "" && r.Resource != "events" {
		var prefix string
		if r.Name, prefix = createdName(req); prefix != "" {
			t.Generated(r.Name, prefix)
		}
	}
	var resp *http.Response
	var err error
	verdict := t.Judge(r)
	switch {
	case verdict.Err != nil:
		resp, err = Refuse(req, verdict.Err)
	case r.Verb == "watch":
		resp, err = t.gate(r.Resource).watch(req, t.next)
	default:
		resp, err = t.next.RoundTrip(req)
	}
	if err == nil {
		r.Code = resp.StatusCode
	}
	t.Done(r)
	if err == nil && verdict.Lose {
		resp.Body.Close()
		return nil, ErrLost
	}
	return resp, err
}

// Refuse answers req with err, as a server or a network would.
func Refuse(req *http.Request, err error) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return nil, err
	}
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	return &http.Response{StatusCode: int(status.Code), Header: header, Body: io.NopCloser(bytes.NewReader(body)), Request: req}, nil
}
