package coremanager_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var (
	plane = controlplane.Shared{Options: controlplane.Options{Controllers: []string{"garbagecollector"}}}
	// keyFiles has a key for each algorithm. The real server knows them all.
	keyFiles = map[string]string{}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(withKeys{m}) }

type withKeys struct{ *testing.M }

func (m withKeys) Run() int {
	dir := must(os.MkdirTemp("", "coremanager"))
	defer os.RemoveAll(dir)
	for algorithm, key := range map[string]crypto.Signer{
		"RS256": must(rsa.GenerateKey(rand.Reader, 2048)),
		"ES256": must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		"ES384": must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)),
		"ES512": must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader)),
	} {
		keyFiles[algorithm] = must(sample.KeyFile(dir, algorithm, key))
		plane.Options.APIServerFlags = append(plane.Options.APIServerFlags, "--service-account-key-file="+keyFiles[algorithm])
	}
	defer plane.Stop()
	return m.M.Run()
}

type body = func(testing.TB, *ktest.Env)

// only selects a controller, and gives it no rights but those that deploy/ has for it.
func only(name string) []ktest.Option {
	return []ktest.Option{
		ktest.ManagerOptions(controller.Options{Controllers: []string{name}}),
		ktest.RBAC(&ktest.Rights{Manifests: []string{"deploy/rbac.yaml", "deploy/rbac-" + name + ".yaml"}}),
	}
}

func inMemory(t *testing.T, name string, test body, opts ...ktest.Option) {
	t.Parallel()
	ktest.Run(t, test, append(only(name), opts...)...)
}

func onBoth(t *testing.T, name string, test body) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { ktest.Run(t, test, only(name)...) })
	t.Run("real", func(t *testing.T) { ktest.Run(t, test, append(only(name), ktest.OnCluster(&plane))...) })
}

// start runs the program with the default settings, a signing key, and edits to those.
func start(env *ktest.Env, edits ...func(*coremanager.Settings)) {
	settings := coremanager.DefaultSettings()
	settings.PrivateKeyFile = keyFiles["RS256"]
	for _, edit := range edits {
		edit(settings)
	}
	env.Start(settings.Setup)
}

// podsWhere names the Pods that pass a test.
func podsWhere(env *ktest.Env, test func(*corev1.Pod) bool) string {
	var names []string
	for _, pod := range ktest.List[*corev1.Pod](env) {
		if test(pod) {
			names = append(names, pod.Name)
		}
	}
	return strings.Join(names, " ")
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func sorted(items []string, separator string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), separator)
}

func countWrites(env *ktest.Env, verb, resource string) int {
	return len(slices.DeleteFunc(env.Writes(), func(r ktest.Request) bool { return r.Verb != verb || r.Resource != resource }))
}

func hasEvent(env *ktest.Env, reason, text string) bool {
	return slices.ContainsFunc(env.Events(), func(e *corev1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, text) })
}

func logged(env *ktest.Env, text string) bool {
	return slices.ContainsFunc(env.Logs(), func(line string) bool { return strings.Contains(line, text) })
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("cannot prepare the test: ", err))
	}
	return value
}
