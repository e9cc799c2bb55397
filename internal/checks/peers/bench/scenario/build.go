package scenario

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

const (
	module       = "github.com/evenkeel-dev/evenkeel"
	peerPackage  = module + "/internal/checks/peers/cmd/foo-peer"
	queuePackage = module + "/internal/checks/peers/bench/queues"
)

// recipes are arguments of the go command. All build in this module, so that
// they link the same versions of what they share.
var recipes = map[string][]string{
	ours:       {"build", module + "/examples/foo/cmd/foo-controller"},
	"peer":     {"build", peerPackage},
	"nofilter": {"build", "-tags=nofilter", peerPackage},
	"unit":     {"test", "-c", peerPackage},
	"queue":    {"test", "-c", queuePackage},
}

type binary struct {
	path string
	size int
	// build changes with the code, and with the runtime's settings.
	build string
}

func (s *session) build(ctx context.Context, name string) (binary, error) {
	if b, ok := s.binaries[name]; ok {
		return b, nil
	}
	s.say("building %s", name)
	b, recipe := binary{path: filepath.Join(s.dir, name, "foo-controller")}, recipes[name]
	if _, err := output(ctx, "", "go", slices.Insert(slices.Clone(recipe), 1, "-buildvcs=false", "-ldflags=-s -w", "-o", b.path)...); err != nil {
		return b, err
	}
	data, err := os.ReadFile(b.path)
	if err != nil {
		return b, err
	}
	b.size, b.build = len(data), fmt.Sprintf("%.4x", sha256.Sum256(data))
	for _, variable := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"} {
		if value := os.Getenv(variable); value != "" {
			b.build += " " + variable + "=" + value
		}
	}
	s.binaries[name] = b
	return b, nil
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, text, &stderr)
	}
	return strings.TrimSpace(string(text)), nil
}

func packageDir(ctx context.Context, path string) (string, error) {
	return output(ctx, "", "go", "list", "-find", "-f", "{{.Dir}}", path)
}

func binaryOf(contestant string) string {
	if contestant == ours {
		return ours
	}
	return "peer"
}

func (s *session) sizes(ctx context.Context) error {
	for _, contestant := range s.Contestants {
		whole, err := s.build(ctx, binaryOf(contestant))
		bare := whole // The Foo binary always has its check.
		if err == nil && contestant != ours {
			bare, err = s.build(ctx, "nofilter")
		}
		if err != nil {
			return err
		}
		figures := results.Figures{"bytes": {float64(whole.size)}, "nofilter": {float64(bare.size)}}
		if err := s.save(results.Record{Scenario: "size", Contestant: contestant, Build: whole.build, Figures: figures}); err != nil {
			return err
		}
	}
	return nil
}
