package manager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// returnTime is how long a cancelled pass has to return and save its status.
const returnTime = 2 * time.Second

var errGraceOver = errors.New("the controller is stopping, and its grace period is over")

// worker is a controller's loop or a task, in one term.
type worker struct {
	controller *Controller
	task       string
	done       <-chan struct{}
	// stop lets nothing new begin, cancel ends what runs, and abandon also ends
	// the saving of its results.
	stop            func()
	cancel, abandon func(cause error)
	termEnded       time.Time
	// running describes what has not returned.
	running func() []string
}

func (w worker) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// drain lets running passes finish within the grace period, or until ctx ends.
// Its error names those that then ignore their context.
func drain(ctx context.Context, workers []worker, grace time.Duration) error {
	stage := func(ctx context.Context, limit time.Duration, act func(worker)) (done bool) {
		for _, w := range workers {
			act(w)
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return await(ctx, workers)
	}
	afterwards := context.WithoutCancel(ctx)
	if stage(ctx, grace, func(w worker) { w.stop() }) ||
		stage(afterwards, returnTime, func(w worker) { w.cancel(errGraceOver) }) ||
		// A pass that has returned may still be saving, to a server that does not answer.
		stage(afterwards, returnTime/4, func(w worker) { w.abandon(errGraceOver) }) {
		return nil
	}
	return stillRunning(workers)
}

// stillRunning returns an error that names the work that has not ended, if any.
func stillRunning(workers []worker) error {
	var stuck []string
	for _, w := range workers {
		if !w.ended() {
			stuck = append(stuck, w.running()...)
		}
	}
	if len(stuck) == 0 {
		return nil
	}
	return fmt.Errorf("work is still running after the stop (%s): it ignores its context, so pass that to every call that can block", strings.Join(stuck, "; "))
}

// await reports whether all the workers ended before ctx did.
func await(ctx context.Context, workers []worker) bool {
	for _, w := range workers {
		select {
		case <-w.done:
		case <-ctx.Done():
			if !w.ended() {
				return false
			}
		}
	}
	return true
}
