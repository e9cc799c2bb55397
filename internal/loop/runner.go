package loop

import (
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// runner runs a worker's calls of the user's code, on a goroutine that the worker
// can stop waiting for. It lasts from one pass to the next, since growing a new
// stack each time would be a twentieth of a controller's work.
type runner struct {
	calls   chan func() error
	results chan error
}

var errGoexit = errors.New("the pass called runtime.Goexit, as t.Fatal does")

// start calls f. The caller must receive the result before it starts another.
func (r *runner) start(f func() error) <-chan error {
	if r.calls == nil {
		r.calls, r.results = make(chan func() error, 1), make(chan error, 1)
		go r.serve()
	}
	r.calls <- f
	return r.results
}

func (r *runner) serve() {
	closed := false
	defer func() {
		if !closed {
			go r.serve()
			r.results <- errGoexit
		}
	}()
	for f := range r.calls {
		r.results <- pass.Protect(f)
	}
	closed = true
	close(r.results)
}

func (r *runner) stop() {
	if r.calls != nil {
		close(r.calls)
		<-r.results
	}
}
