package pass

import (
	"fmt"
	"runtime/debug"

	"github.com/evenkeel-dev/evenkeel/errors"
)

// PanicError is a panic in the user's code.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// Protect turns a panic in f into an error.
func Protect(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errors.WithReason(&PanicError{value, string(debug.Stack())}, "Panic")
		}
	}()
	if err = f(); err != nil {
		// An error that holds a nil pointer panics here, and not later in the loop.
		_, _ = err.Error(), errors.Is(err, errors.Skip)
	}
	return err
}
