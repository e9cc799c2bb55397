package app

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAProgramLearnsItsNamespace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, []byte(kubeconfigText("https://cluster.invalid")), 0o600))
	p := Program{Name: "test", Output: io.Discard, Configure: func(s *Startup) error { return errors.New("configured in " + s.Namespace + ".") }}
	wantError(t, p.Run(t.Context(), []string{"--kubeconfig", path, "--context", "other"}), "configured in shop.")
}
