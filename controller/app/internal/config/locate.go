package config

import (
	"errors"
	"fmt"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// Locate adds the file and the line to each line of err that begins with the path
// of a key under "settings", or that refuses a controller's tuning. It goes by the
// text, so that the code that validates a setting need not import package app.
// If it adds any, the result is a [UsageError].
func (c *Config) Locate(err error) error {
	tuning, _ := errors.AsType[manager.TuningError](err)
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		if at := c.tuningOrigins[tuning.Controller]; at != "" && strings.Contains(line, fmt.Sprintf("%q: %s", tuning.Controller, tuning.Problem)) {
			lines[i] = at + ": " + line
		} else if at := findPath(c.settings, line); at != "" {
			lines[i] = at + ": " + line
		}
	}
	if text := strings.Join(lines, "\n"); text != err.Error() {
		return UsageError{locatedError{text, err}}
	}
	return err
}

// findPath returns the position of the value, among or within values, whose whole
// path begins message. It returns "" if there is none.
func findPath(values []manifest.Value, message string) string {
	for _, v := range values {
		rest, ok := strings.CutPrefix(message, v.Path)
		if !ok {
			continue
		} else if strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, " ") {
			return v.Position()
		} else if at := findPath(children(v), message); at != "" {
			return at
		}
	}
	return ""
}

func children(v manifest.Value) []manifest.Value {
	if v.Node.Kind == yaml.SequenceNode {
		return v.Items()
	}
	return v.Fields()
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
