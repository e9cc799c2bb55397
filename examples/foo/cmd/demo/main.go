// Command demo runs the Foo controller on an in-memory API server, and shows the
// life of one Foo. It needs no cluster.
//
// With --serve it then stays up on loopback, and prints the path of a kubeconfig
// for kubectl.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func main() {
	flags := flag.NewFlagSet("demo", flag.ExitOnError)
	stayUp := flags.Bool("serve", false, "stay up on loopback for kubectl, until interrupted")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if flags.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q; the only option is --serve\n", flags.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Stdout, *stayUp)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, stayUp bool) (err error) {
	server := apiserver.New(apiserver.Options{})
	defer server.Close()
	client, err := dynamic.NewForConfig(server.Config())
	if err != nil {
		return err
	}
	if err := installCRD(ctx, client); err != nil {
		return fmt.Errorf("install the CRD: %w", err)
	}

	onlyErrors := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})
	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(onlyErrors)})
	if err != nil {
		return err
	}
	if err := m.Setup(foo.Setup, setupRollouts); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- m.Run(running) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()

	fmt.Fprintln(out, "The Foo controller is running on an in-memory API server.")
	if err := tell(ctx, out, client); err != nil || !stayUp {
		return err
	}
	return serve(ctx, out, server)
}

func installCRD(ctx context.Context, client dynamic.Interface) error {
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(foo.CRD()), &crd.Object); err != nil {
		return err
	}
	definitions := crd.GroupVersionKind().GroupVersion().WithResource("customresourcedefinitions")
	_, err := client.Resource(definitions).Create(ctx, &crd, metav1.CreateOptions{})
	return err
}

// setupRollouts reports every Deployment as rolled out, since no Pod runs here.
func setupRollouts(m *controller.Manager) error {
	_, err := controller.New(m, controller.Config[*appsv1.Deployment]{
		Name: "rollouts",
		For:  controller.Watch[*appsv1.Deployment](m, appsv1.AddToScheme),
		Reconciler: reconcile.Func[*appsv1.Deployment](func(_ context.Context, d *appsv1.Deployment) error {
			n := *d.Spec.Replicas
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
			return nil
		}),
	})
	return err
}
