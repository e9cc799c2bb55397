package manager

import (
	"errors"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
)

// TuningError refuses limits that Options.Tuning has made not to fit together.
type TuningError struct{ Controller, Problem string }

func (e TuningError) Error() string { return e.Problem }

// tune merges Options.Tuning into config. Only then can the limits be judged.
func (m *Manager) tune(config *loop.Config) error {
	before := checkLimits(config)
	if tune := m.options.Tuning[config.Name]; tune != nil {
		tune(config)
	}
	switch problem := checkLimits(config); problem {
	case "":
		return nil
	case before:
		return errors.New(problem)
	default:
		return TuningError{config.Name, problem}
	}
}

func checkLimits(config *loop.Config) string {
	if config.Burst > 0 && config.QPS == 0 {
		return "it has a Burst, but no QPS to burst over"
	} else if b := config.Backoff; b.Max > 0 && b.Base > b.Max {
		return fmt.Sprintf("its Backoff starts at %v, above its maximum of %v", b.Base, b.Max)
	}
	return ""
}
