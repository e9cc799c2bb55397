package config

import (
	"errors"
	"fmt"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// Locate adds the file and the line to each line of err that begins with the
// path of a key under "settings". It goes by the text, so that the code that
// judges a setting need not import this package. It also places a refused tuning.
func (c *Config) Locate(err error) error {
	tuning, _ := errors.AsType[manager.TuningError](err)
	lines, located := strings.Split(err.Error(), "\n"), false
	for i, line := range lines {
		if at := c.tuned[tuning.Controller]; at != "" && strings.Contains(line, fmt.Sprintf("%q: %s", tuning.Controller, tuning.Problem)) {
			lines[i], located = at+": "+line, true
		} else if c.own.node == nil {
			continue
		} else if e, ok := c.own.namedBy(line); ok && e != c.own {
			lines[i], located = fmt.Sprintf("%s:%d: %s", e.file, e.line, line), true
		}
	}
	if !located {
		return err
	}
	return UsageError{locatedError{strings.Join(lines, "\n"), err}}
}

// namedBy returns the entry, e or one within it, whose whole path begins message.
func (e entry) namedBy(message string) (entry, bool) {
	rest, ok := strings.CutPrefix(message, e.path)
	if !ok {
		return entry{}, false
	} else if strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, " ") {
		return e, true
	}
	within, _ := e.members() // It has none unless it is a mapping.
	if e.node.Kind == yaml.SequenceNode {
		within = e.items()
	}
	for _, inner := range within {
		if len(inner.path) > len(e.path) {
			if found, ok := inner.namedBy(message); ok {
				return found, true
			}
		}
	}
	return entry{}, false
}

type locatedError struct {
	text  string
	cause error
}

func (e locatedError) Error() string { return e.text }
func (e locatedError) Unwrap() error { return e.cause }

// UsageError is a mistake in the flags or the file that shows only after Parse,
// when the program is set up.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }
