// Command metacontroller takes the place of Metacontroller's own binary. It has
// that program's flags, so it is made from the parts of package app, not its Main.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/pprof"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
)

const name = "metacontroller"

func main() {
	s, err := parse(os.Args[1:], os.Getenv, os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(2)
	}
	log := s.log.logger(os.Stderr)
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
	ctx, _ := app.SignalContext(context.Background()) // It lasts as long as the process.
	if err := s.run(ctx, log); err != nil {
		log.Error(err, "Exiting")
		os.Exit(1)
	}
}

func (s *settings) run(ctx context.Context, log logr.Logger) error {
	config, namespace, err := app.LoadKubeconfig(s.kubeconfig, "")
	if err != nil {
		return err
	}
	if config.UserAgent = name; s.qps > 0 {
		config.QPS, config.Burst = float32(s.qps), s.burst
	}
	options := controller.Options{Logger: log, Workers: s.workers}
	if s.elect {
		s.election.Namespace = cmp.Or(s.election.Namespace, namespace)
		options.LeaderElection = &s.election
	}
	s.host.Parents.RevisionNamespace = cmp.Or(s.host.Parents.RevisionNamespace, namespace)
	m, err := controller.NewManager(config, options)
	if err != nil {
		return err
	}
	if err := m.Setup(s.host.Setup); err != nil {
		return err
	}

	monitor := app.MonitorOf(m)
	for _, e := range []struct {
		flag, address string
		routes        map[string]http.HandlerFunc
	}{
		{"health-probe-bind-address", s.probes, map[string]http.HandlerFunc{"/healthz": monitor.ServeHTTP, "/readyz": monitor.ServeHTTP}},
		{"metrics-address", s.metrics, map[string]http.HandlerFunc{"/metrics": monitor.ServeHTTP}},
		{"pprof-address", s.profiles, map[string]http.HandlerFunc{
			"/debug/controllers": monitor.ServeHTTP, "/debug/pprof/": pprof.Index, "/debug/pprof/profile": pprof.Profile, "/debug/pprof/trace": pprof.Trace,
		}},
	} {
		if e.address == "" {
			continue
		}
		mux := http.NewServeMux()
		for path, handler := range e.routes {
			mux.Handle(path, handler)
		}
		// Plain HTTP, as the probes and scrapes of an existing installation speak it.
		url, stop, err := app.Endpoint{Address: e.address, Secure: new(false)}.Start(m, mux)
		if err != nil {
			return fmt.Errorf("--%s: %w", e.flag, err)
		}
		defer stop()
		log.Info("Serving", "flag", e.flag, "url", url)
	}
	return m.Run(ctx)
}
