package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

var (
	// ErrNoBinaries means that etcd or kube-apiserver was not found.
	ErrNoBinaries = errors.New("no control plane is installed")

	// ErrNoControllerManager means that [Options.Controllers] is set, and
	// kube-controller-manager alone was not found.
	ErrNoControllerManager = errors.New("no controller manager is installed")
)

const (
	assetsVariable = "KUBEBUILDER_ASSETS"

	envtestRemedy = "run: export " + assetsVariable + "=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@latest use -p path)"
	condaRemedy   = "setup-envtest does not include it; run: micromamba create -p DIR -c conda-forge etcd kubernetes-server && export " + assetsVariable + "=DIR/bin"
)

// binaries holds the paths of the programs.
type binaries struct{ etcd, apiServer, controllerManager string }

func findBinaries(withControllerManager bool) (b binaries, err error) {
	if b.etcd, err = findBinary("etcd"); err == nil {
		b.apiServer, err = findBinary("kube-apiserver")
	}
	if err != nil {
		return b, fmt.Errorf("%w: %w; %s", ErrNoBinaries, err, envtestRemedy)
	}
	if withControllerManager {
		if b.controllerManager, err = findBinary("kube-controller-manager"); err != nil {
			return b, fmt.Errorf("%w: %w; %s", ErrNoControllerManager, err, condaRemedy)
		}
	}
	return b, nil
}

func findBinary(name string) (string, error) {
	dir := os.Getenv(assetsVariable)
	candidates := []string{name}
	if dir != "" {
		inAssets, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		candidates = []string{inAssets, name}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("found no executable %s in %s (%q) or on PATH", name, assetsVariable, dir)
}
