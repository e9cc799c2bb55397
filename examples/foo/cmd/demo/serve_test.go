//go:build unix

package main

import (
	"bufio"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
)

// serving is a demo that runs with --serve.
type serving struct {
	cmd        *exec.Cmd
	kubeconfig string
	// commands are the kubectl commands that it suggested.
	commands []string
}

func startServing(t *testing.T) serving {
	t.Helper()
	s := serving{cmd: demo(t, "--serve")}
	s.cmd.Stderr = os.Stderr
	out, err := s.cmd.StdoutPipe()
	noError(t, err)
	noError(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Wait() }) // The test's context has killed it, if it still ran.
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if path, ok := strings.CutPrefix(lines.Text(), "  export KUBECONFIG="); ok {
			s.kubeconfig = path
		} else if args, ok := strings.CutPrefix(lines.Text(), "  kubectl "); ok {
			if s.commands = append(s.commands, args); strings.HasPrefix(args, "delete") {
				return s
			}
		}
	}
	t.Fatal("the demo ended without its instructions")
	return s
}

// get sends a GET with a token, and leaves the response open until the test ends.
func (s serving) get(t *testing.T, path string, token func(right string) string) (status int) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	noError(t, err)
	if !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Fatalf("the server is %s, want TLS on loopback", config.Host)
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	noError(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+path, nil)
	noError(t, err)
	if sent := token(config.BearerToken); sent != "" {
		req.Header.Set("Authorization", "Bearer "+sent)
	}
	resp, err := (&http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}).RoundTrip(req)
	noError(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode
}

func TestOnlyTheTokenOpensTheServer(t *testing.T) {
	s := startServing(t)
	for what, token := range map[string]func(string) string{
		"no token":      func(string) string { return "" },
		"a wrong token": func(right string) string { return right + "x" },
	} {
		if status := s.get(t, "/api/v1/namespaces", token); status != http.StatusUnauthorized {
			t.Errorf("%s gives %d, want 401", what, status)
		}
	}
	info, err := os.Stat(s.kubeconfig)
	noError(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the kubeconfig has mode %v, want 0600", info.Mode())
	}
}

func TestASignalEndsServingAndRemovesTheKubeconfig(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		s := startServing(t)
		if status := s.get(t, "/api/v1/pods?watch=true", func(right string) string { return right }); status != http.StatusOK {
			t.Fatalf("a watch gives %d", status)
		}
		noError(t, s.cmd.Process.Signal(signal))
		noError(t, s.cmd.Wait())
		if _, err := os.Stat(s.kubeconfig); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("after %v the kubeconfig is still there: %v", signal, err)
		}
	}
}

func TestTheSuggestedKubectlCommandsWork(t *testing.T) {
	kubectl := cmdtest.FindKubectl(t)
	s, home := startServing(t), t.TempDir()
	wants := []string{"site created", "condition met", "site site 2 2 True", "deleted", "No resources found"}
	for i, args := range append(s.commands, "get foos,deployments") {
		cmd := exec.CommandContext(t.Context(), kubectl, strings.Fields(args)...)
		cmd.Dir, cmd.Env = "../../../..", []string{"HOME=" + home, "KUBECONFIG=" + s.kubeconfig}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(strings.Join(strings.Fields(string(out)), " "), wants[i]) {
			t.Fatalf("kubectl %s: error %v, want %q in:\n%s", args, err, wants[i], out)
		}
	}
}
