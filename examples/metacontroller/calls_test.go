package metacontroller_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// call is a request to a hook.
type call struct {
	*http.Request
	body object
}

// reply is an answer that is more than a JSON body.
type reply struct {
	code   int
	header http.Header
	body   string
}

// hook serves a path. f returns a reply, an error, a string to send as it is, or a value to encode.
func (w *world) hook(path string, f func(call) any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooks[path] = f
}

func (w *world) answer(path string, answer any) { w.hook(path, func(call) any { return answer }) }

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	c := call{Request: request}
	var err error
	if request.Body != nil { // A redirect can drop it.
		defer request.Body.Close()
		var data []byte
		if data, err = io.ReadAll(request.Body); err == nil {
			err = utiljson.Unmarshal(data, &c.body)
		}
	}
	w.mu.Lock()
	f := w.hooks[strings.TrimPrefix(request.URL.Path, "/")]
	w.calls = append(w.calls, c)
	w.mu.Unlock()
	if err != nil {
		return nil, err
	} else if f == nil {
		return nil, errors.New("connection refused")
	}
	r := reply{code: http.StatusOK}
	switch answer := f(c).(type) {
	case reply:
		r = answer
	case error:
		return nil, answer
	case string:
		r.body = answer
	default:
		r.body = encode(answer)
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	for name, values := range r.header {
		recorder.Header()[name] = values
	}
	recorder.WriteHeader(r.code)
	recorder.Body.WriteString(r.body)
	return recorder.Result(), nil
}

// called returns the calls of a path since the last forget.
func (w *world) called(path string) []call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.calls), func(c call) bool { return c.URL.Path != "/"+path })
}

func (w *world) last(path string) call {
	w.Helper()
	calls := w.called(path)
	if len(calls) == 0 {
		w.Fatalf("the hook at /%s was not called", path)
	}
	return calls[len(calls)-1]
}

func (w *world) forget() {
	w.env.ClearHistory()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = nil
}

// at follows a path of keys, and returns nil where it ends early.
func at(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	return value
}

func (c call) spec(field string) any { return at(c.body, "parent", "spec", field) }

// keys returns the sorted keys of the object at a path.
func (c call) keys(path ...string) []string {
	keys := []string{}
	fields, _ := at(c.body, path...).(object)
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
