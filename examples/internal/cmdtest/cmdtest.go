// Package cmdtest runs the examples' commands, and kubectl, in their tests.
package cmdtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// WithBinary builds the package under test before the tests run, and keeps it at
// *path until they have ended.
func WithBinary(tests goleak.TestingM, name string, path *string) goleak.TestingM {
	return withBinary{tests, name, path}
}

type withBinary struct {
	tests goleak.TestingM
	name  string
	path  *string
}

func (b withBinary) Run() int {
	dir, err := os.MkdirTemp("", b.name)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	*b.path = filepath.Join(dir, b.name)
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", *b.path, ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "cannot build the binary: %v\n%s", err, out)
		return 1
	}
	return b.tests.Run()
}

// Kubeconfig writes a kubeconfig file whose context is in namespace, as a Pod's
// service account would be, and returns its path.
func Kubeconfig(t testing.TB, config *rest.Config, namespace string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		CurrentContext: "test",
	}, path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// FindKubectl returns kubectl's path. Without one the test is skipped, or fails if CI is set.
func FindKubectl(t testing.TB) string {
	t.Helper()
	for _, name := range []string{filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), "kubectl"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "this test needs kubectl, in KUBEBUILDER_ASSETS or on PATH"
	if os.Getenv("CI") == "" {
		t.Skip(missing)
	}
	t.Fatal(missing)
	return ""
}

// Kubectl runs kubectl with a file from [Kubeconfig] and the given input, and
// returns what it prints. A failure ends the test.
func Kubectl(t testing.TB, kubeconfig, input string, args ...string) string {
	t.Helper()
	cache := filepath.Join(filepath.Dir(kubeconfig), "cache")
	cmd := exec.Command(FindKubectl(t), append([]string{"--kubeconfig", kubeconfig, "--cache-dir", cache}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
