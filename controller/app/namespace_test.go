package app

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestAProgramLearnsItsNamespaceUnlessItHasOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, []byte(kubeconfigText("https://cluster.invalid")), 0o600))
	for namespace, want := range map[string]string{"": "shop", "chosen": "chosen"} {
		p := Program{Name: "test", Namespace: &namespace, Output: io.Discard, Configure: func(*rest.Config, *controller.Options) error {
			return errors.New("configured in " + namespace + ".")
		}}
		wantError(t, p.Run(t.Context(), []string{"--kubeconfig", path, "--context", "other"}), "configured in "+want+".")
	}
}
