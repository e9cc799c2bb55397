package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// asDemo makes the test binary run main, so that tests see real exit codes and signals.
const asDemo = "EVENKEEL_TEST_AS_DEMO"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// demo returns a command that runs in an empty folder, which also takes its temporary files.
func demo(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	noError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), asDemo+"=1", "TMPDIR="+cmd.Dir)
	return cmd
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDemoTellsItsStoryAndExitsWithZero(t *testing.T) {
	const want = `The Foo controller is running on an in-memory API server.
created    Foo demo asks for 2 replicas
ready      Foo demo is Ready: its Deployment has 2 replicas available
tampered   someone sets Deployment demo to 9 replicas of httpd
repaired   Deployment demo is back at 2 replicas of nginx:latest
deleted    Foo demo waits for [foos.samplecontroller.example.com/finalizer]
finalized  cleanup has run; the Foo and its Deployment are gone
`
	if out, err := demo(t).CombinedOutput(); err != nil || string(out) != want {
		t.Errorf("error %v, output:\n%s\nwant:\n%s", err, out, want)
	}
}

func TestAWrongArgumentExitsWithTwo(t *testing.T) {
	for _, arg := range []string{"serve", "--port=1"} {
		cmd := demo(t, arg)
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "-serve") {
			t.Errorf("demo %s: error %v, output:\n%s", arg, err, out)
		}
	}
}
