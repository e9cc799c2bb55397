// Command release makes the checks of a release that need more than the root
// module's dependencies. Run it in internal/checks/peers:
//
//	go run ./release api        fails if the public API has changed incompatibly
//	go run ./release record     does that too, and then records today's API
//	go run ./release platforms  type-checks the module for other operating systems
//	go run ./release outside    builds and tests a controller in a module of its own
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

const modulePath = "github.com/evenkeel-dev/evenkeel"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root, err := shell{}.run(ctx, "go", "list", "-m", "-f", "{{.Dir}}", modulePath)
	if err != nil {
		return err
	}
	record := filepath.Join(root, "internal", "checks", "release", "testdata", "api.txt")
	switch strings.Join(args, " ") {
	case "api":
		return checkAPI(ctx, root, record)
	case "record":
		return recordAPI(ctx, root, record)
	case "platforms":
		return checkPlatforms(ctx, root)
	case "outside":
		return checkOutside(ctx, root)
	}
	return fmt.Errorf("got the arguments %q; want one of api, record, platforms and outside", args)
}

// shell runs commands in a folder, with additions to the environment.
type shell struct {
	dir string
	env []string
}

func (s shell) run(ctx context.Context, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = append(cmd.Environ(), s.env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, &stderr, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// script runs commands until one fails.
func (s shell) script(ctx context.Context, commands ...[]string) error {
	for _, command := range commands {
		if _, err := s.run(ctx, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return nil
}
