package api

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// peek returns the start of a refusal's body, and leaves it all to be read again.
func peek(resp *http.Response) (head []byte, whole bool) {
	const limit = 4 << 10
	if resp.Body == nil {
		return nil, true
	}
	head, err := io.ReadAll(io.LimitReader(resp.Body, limit)) // The next reader meets any error too.
	setBody(resp, io.MultiReader(bytes.NewReader(head), resp.Body))
	return head, err == nil && len(head) < limit
}

func setBody(resp *http.Response, body io.Reader) {
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
}

// keepRetryAfter makes a refusal's Retry-After header reach its error. client-go drops one that is
// a date, as a proxy may send, and any that comes with a Status, as from a server that is shutting down.
func keepRetryAfter(resp *http.Response) {
	header := resp.Header.Get("Retry-After")
	seconds, _ := strconv.ParseInt(header, 10, 32)
	if date, err := http.ParseTime(header); err == nil {
		now, err := http.ParseTime(resp.Header.Get("Date")) // The sender's clock may differ from ours.
		if err != nil {
			now = time.Now()
		}
		seconds = int64(min(math.Ceil(date.Sub(now).Seconds()), math.MaxInt32))
	}
	if seconds <= 0 {
		return
	}
	resp.Header.Set("Retry-After", strconv.FormatInt(seconds, 10))
	var status metav1.Status
	if body, whole := peek(resp); !whole || json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	status.Details.RetryAfterSeconds = max(status.Details.RetryAfterSeconds, int32(seconds))
	if body, err := json.Marshal(status); err == nil {
		setBody(resp, bytes.NewReader(body))
		resp.ContentLength = int64(len(body))
		resp.Header.Del("Content-Length")
	}
}
