// Command foo-peer is the controller of examples/foo, written on
// controller-runtime, to measure evenkeel against.
package main

import (
	"errors"
	"flag"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

func main() {
	options := ctrl.Options{LeaderElectionID: "foo-controller"}
	tuned := flag.Bool("tuned", false, "read your writes, keep a standby warm, release the Lease, and strip managedFields")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "the address of /metrics, or 0 for none")
	flag.BoolVar(&options.Metrics.SecureServing, "metrics-secure", true, "serve metrics over TLS, to those who have the right")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "the address of the probes, or 0 for none")
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "work only while holding the Lease")
	flag.StringVar(&options.LeaderElectionNamespace, "leader-elect-resource-namespace", "", "the Lease's namespace")
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))

	if *tuned {
		tune(&options)
	}
	if err := run(options); err != nil {
		ctrl.Log.Error(err, "Cannot run")
		os.Exit(1)
	}
}

func tune(options *ctrl.Options) {
	options.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
	options.Controller.EnableWarmup = new(true)
	options.LeaderElectionReleaseOnCancel = true
	options.Cache.DefaultTransform = cache.TransformStripManagedFields()
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

func run(options ctrl.Options) error {
	options.Scheme = newScheme()
	if options.Metrics.SecureServing {
		options.Metrics.FilterProvider = metricsFilter
	}
	config, err := ctrl.GetConfig() // It has no rate limit.
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	err = errors.Join(setup(ctx, manager), manager.AddHealthzCheck("ping", healthz.Ping), manager.AddReadyzCheck("ping", healthz.Ping))
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
