package app

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app/internal/config"
	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// Main is a whole program that runs what the setups add. It does not return.
// It is short for [Program.Main] on a Program with only a name.
func Main(name string, setups ...func(*controller.Manager) error) {
	Program{Name: name}.Main(setups...)
}

// Program describes a program with more to it than a name. Only Name is required.
type Program struct {
	// Name is the program's name in messages and requests, and the default name
	// of its Lease.
	Name string
	// Description goes above the flags in --help. The setups do not run for that, so
	// this is the place to name the controllers that --controllers can select.
	Description string
	// Version is what --version prints. It defaults to that of the main module.
	Version string
	// Flags are the program's own. Each is a key of the config file too. They
	// are set before Configure and the setups are called.
	Flags *flag.FlagSet
	// Settings, if set, is a pointer to the struct that takes the section
	// "settings" of the config file. Keys are the names in its json tags, and a
	// time.Duration is written as "30s". Fields that the file does not name keep
	// their values. A flag that is bound to a field beats the file.
	//
	// To refuse a value, have Configure or a setup return an error that begins with
	// its path, as in "settings.poll: want at least 1s". It then counts as a mistake
	// in the file, and gets the file's name and line. Several can be joined.
	Settings any
	// Configure, if set, can check and complete the program's own settings, and
	// change what the Manager is about to be made from. In a Pod,
	// Options.LeaderElection is set unless a flag or the file turns it off. A program
	// whose replicas all work, as a DaemonSet's do, sets it to nil.
	Configure func(*Startup) error
	// Output takes logs, help and the version. By default logs go to standard
	// error, and the rest to standard output.
	Output io.Writer

	_ struct{} // so that a literal must name its fields
}

// Startup is what the flags and the config file amount to, for [Program.Configure].
type Startup struct {
	// RESTConfig and Options are what the Manager is made from, with any changes.
	RESTConfig *rest.Config
	Options    controller.Options
	// Namespace is the Pod's or the context's: a default for where the program
	// keeps objects of its own. Changing it has no effect.
	Namespace string
}

// Main is [Program.Run] for a whole process. It takes the process's arguments,
// stops as [SignalContext] says, sends klog's output to its own logger, and
// exits: with 0 after a clean stop, 2 for a mistake in the flags or the config
// file, and 1 for any other failure.
func (p Program) Main(setups ...func(*controller.Manager) error) {
	ctx, _ := SignalContext(context.Background()) // It lasts as long as the process.
	s, err := p.parse(ctx, os.Args[1:])
	if err != nil {
		fmt.Fprintf(p.output(os.Stderr), "%s: %v\n", p.Name, err)
		os.Exit(2)
	}
	if p.answer(s) {
		os.Exit(0)
	}
	log := newLogger(s, p.output(os.Stderr))
	routeKlog(log, s.Verbosity)
	if err := p.run(ctx, s, log, setups); err != nil {
		log.Error(err, "Exiting")
		if _, ok := errors.AsType[config.UsageError](err); ok {
			os.Exit(2)
		}
		os.Exit(1)
	}
	os.Exit(0)
}

// Run runs the program with the given arguments, which do not include its name,
// until ctx ends. It handles no signal and changes nothing global. After --help
// or --version it returns nil at once.
func (p Program) Run(ctx context.Context, args []string, setups ...func(*controller.Manager) error) error {
	s, err := p.parse(ctx, args)
	if err != nil || p.answer(s) {
		return err
	}
	return p.run(ctx, s, newLogger(s, p.output(os.Stderr)), setups)
}

func (p Program) parse(ctx context.Context, args []string) (*config.Config, error) {
	if p.Name == "" {
		return nil, errors.New("a Program needs a Name")
	}
	return config.Program{Flags: p.Flags, Settings: p.Settings, InPod: manager.InPod(ctx)}.Parse(args)
}

// answer prints the help or the version, if one was asked for.
func (p Program) answer(s *config.Config) bool {
	switch {
	case s.Help:
		s.PrintUsage(p.output(os.Stdout), p.Name, p.Description)
	case s.Version:
		fmt.Fprintf(p.output(os.Stdout), "%s %s (%s, %s/%s)\n", p.Name, p.version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	}
	return s.Help || s.Version
}

func (p Program) run(ctx context.Context, s *config.Config, log logr.Logger, setups []func(*controller.Manager) error) error {
	m, err := p.newManager(s, log)
	if err != nil {
		return err
	}
	if err := m.Setup(setups...); err != nil {
		return fmt.Errorf("cannot set up: %w", s.Locate(err))
	}
	if err := s.CheckControllers(inner(m).Names()); err != nil {
		return config.UsageError{Err: err}
	}

	// The endpoints outlive the Manager, so that probes pass while it drains.
	probes := Endpoint{Address: s.ProbeAddress, Secure: new(false)}
	metrics := Endpoint{Address: s.MetricsAddress, Secure: s.MetricsSecure, CertDir: s.MetricsCertDir}
	for _, e := range []struct {
		flag string
		Endpoint
		paths     []string
		profiling bool
	}{
		{"health-probe-bind-address", probes, []string{healthzPath, readyzPath}, false},
		{"metrics-bind-address", metrics, []string{metricsPath, debugPath}, s.Profiling},
	} {
		if e.Address == "" {
			continue
		}
		mux := http.NewServeMux()
		for _, path := range e.paths {
			mux.Handle(path, MonitorOf(m))
		}
		if e.profiling {
			mux.HandleFunc("GET "+profilePath, serveProfile)
		}
		url, stop, err := e.Start(m, mux)
		if err != nil {
			return fmt.Errorf("--%s: %w", e.flag, err)
		}
		defer stop()
		log.Info("Serving", "url", url, "paths", strings.Join(e.paths, " "))
	}
	err = m.Run(ctx)
	if _, refused := errors.AsType[elect.Refusal](err); refused && inner(m).Group() == nil {
		return fmt.Errorf("%w; if every replica is meant to work, as in a DaemonSet, pass --leader-elect=false", err)
	}
	return err
}

func (p Program) newManager(s *config.Config, log logr.Logger) (*controller.Manager, error) {
	restConfig, namespace, err := LoadKubeconfig(s.Kubeconfig, s.Context)
	if err != nil {
		return nil, err
	}
	restConfig.UserAgent = p.Name + "/" + p.version()
	restConfig.QPS, restConfig.Burst = float32(s.QPS), s.Burst

	options := s.Options
	options.Logger = log
	if s.LeaderElect {
		election := s.Election
		election.Name, election.Namespace = cmp.Or(election.Name, p.Name), cmp.Or(election.Namespace, namespace)
		options.LeaderElection = &election
	}
	if p.Configure != nil {
		startup := Startup{RESTConfig: restConfig, Options: options, Namespace: namespace}
		if err := p.Configure(&startup); err != nil {
			return nil, s.Locate(err)
		}
		restConfig, options = startup.RESTConfig, startup.Options
	}
	if e := options.LeaderElection; e != nil && e.Name == p.Name && len(validation.IsDNS1123Subdomain(e.Name)) > 0 {
		return nil, config.UsageError{Err: fmt.Errorf("the program's name %q cannot name a Lease; pass --leader-elect-resource-name "+
			"with lower-case letters, digits and hyphens, or --leader-elect=false", p.Name)}
	}
	m, err := controller.NewManager(restConfig, options)
	if err != nil {
		return nil, err
	}
	inner(m).RequireLease()
	about := []any{"program", p.Name, "version", p.version(), "server", restConfig.Host}
	if e := options.LeaderElection; e != nil {
		about = append(about, "lease", e.Namespace+"/"+e.Name)
	}
	log.Info("Starting", about...)
	return m, nil
}

func (p Program) output(fallback io.Writer) io.Writer {
	if p.Output != nil {
		return p.Output
	}
	return fallback
}

func (p Program) version() string {
	if p.Version != "" {
		return p.Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
