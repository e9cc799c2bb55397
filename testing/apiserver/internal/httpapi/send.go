package httpapi

import (
	"io"
	"maps"
	"net/http"
)

// Send writes a response to a socket, each event of a watch as it comes.
func Send(w http.ResponseWriter, resp *http.Response) {
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	out := flusher{w}
	// A watch sends its header at once. A failed write means that the client has left.
	if _, err := out.Write(nil); err == nil {
		_, _ = io.Copy(out, resp.Body)
	}
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	_ = http.NewResponseController(f.w).Flush() // a writer that cannot flush still gets everything
	return n, err
}
