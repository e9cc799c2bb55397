package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// SignalContext returns a context that ends at the first SIGTERM or interrupt.
// A second one exits the process at once, with 128 plus the signal's number.
// stop ends the context and gives both signals their usual effect again.
func SignalContext(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals, stopped := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	var running sync.WaitGroup
	running.Go(func() {
		for first := true; ; first = false {
			select {
			case <-stopped:
				return
			case s := <-signals:
				if !first {
					// Raising it again would not do: process 1 of a container ignores it.
					number, _ := s.(syscall.Signal)
					os.Exit(128 + int(number))
				}
				cancel(fmt.Errorf("got the signal %q", s))
			}
		}
	})
	return ctx, sync.OnceFunc(func() {
		signal.Stop(signals)
		close(stopped)
		running.Wait()
		cancel(nil)
	})
}
