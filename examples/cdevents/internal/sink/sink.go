// Package sink hands events to a collector, or writes them as lines.
package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
)

// Send returns nil once the sink has taken m. It is safe for concurrent use.
type Send func(ctx context.Context, m event.Message) error

// ErrRefused matches the error of a sink that calls an event invalid. It may say so of every event.
var ErrRefused = errors.New("the sink refuses this event")

// Lines writes each event to w as a line of JSON.
func Lines(w io.Writer) Send {
	var mu sync.Mutex
	torn := false
	return func(_ context.Context, m event.Message) error {
		mu.Lock()
		defer mu.Unlock()
		var line []byte
		if torn { // Or the retry would be glued to the part that got through.
			line = append(line, '\n')
		}
		line = append(append(line, m.Body...), '\n')
		n, err := w.Write(line)
		if n > 0 {
			torn = line[n-1] != '\n'
		}
		if err != nil {
			return fmt.Errorf("cannot write to standard output: %w", err)
		}
		return nil
	}
}
