package switched_test

import (
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver" // added
)

var (
	cfg       *rest.Config
	k8sClient client.Client
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.DiscardHandler))
	must(v1alpha1.AddToScheme(scheme.Scheme))
	crdFolder := filepath.Join("..", "..", "..", "..", "examples", "foo", "deploy")

	testEnv := &envtest.Environment{CRDDirectoryPaths: []string{crdFolder}, ErrorIfCRDPathMissing: true}
	served, err := apiserver.Serve(apiserver.Options{})                     // added
	must(err)                                                               // added
	testEnv.Config, testEnv.UseExistingCluster = served.Config(), new(true) // added
	cfg, err = testEnv.Start()
	must(err)
	k8sClient, err = client.New(cfg, client.Options{})
	must(err)

	code := m.Run()
	must(testEnv.Stop())
	must(served.Stop()) // added
	os.Exit(code)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
