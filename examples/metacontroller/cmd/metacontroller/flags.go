package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/host"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// settings is what the flags say. An empty address is not listened at.
type settings struct {
	host                      host.Options
	log                       logSettings
	kubeconfig                string
	workers, burst            int
	qps                       float64
	elect                     bool
	election                  leader.Options
	metrics, probes, profiles string
}

// parse reads upstream's flags. For --help it prints them, and returns flag.ErrHelp.
func parse(args []string, getenv func(string) string, help io.Writer) (*settings, error) {
	s := &settings{host: host.Defaults()}
	if getenv("KUBERNETES_SERVICE_HOST") != "" { // In a Pod, where stock probes and scrapes expect these.
		s.metrics, s.probes = ":9999", ":8081"
	}
	f := flag.NewFlagSet(name, flag.ContinueOnError)
	f.SetOutput(io.Discard)
	parents := &s.host.Parents
	f.StringVar(&s.kubeconfig, "kubeconfig", "", "The kubeconfig `file`. Without it: KUBECONFIG, else the Pod's service account, else ~/.kube/config.")
	f.IntVar(&s.workers, "workers", 16, "Passes at once, for each controller.")
	f.Float64Var(&s.qps, "client-go-qps", 0, "Limit requests to this many a second. There is no limit without it.")
	f.IntVar(&s.burst, "client-go-burst", 10, "Requests in a burst, with --client-go-qps.")
	f.DurationVar(&s.host.DiscoveryInterval, "discovery-interval", s.host.DiscoveryInterval, "The longest wait for news of a CRD, or of a hook's credentials.")
	f.DurationVar(&parents.Resync, "cache-flush-interval", parents.Resync, "Sync every parent at least this often. 0 turns that off.")
	f.Float64Var(&parents.EventsQPS, "events-qps", parents.EventsQPS, "Events a second about one parent, after the burst.")
	f.IntVar(&parents.EventsBurst, "events-burst", parents.EventsBurst, "Events in a burst about one parent.")
	f.Int64Var(&s.host.Hooks.MaxAnswer, "max-answer-bytes", s.host.Hooks.MaxAnswer, "Refuse a hook's answer above this size.")
	f.StringVar(&parents.RevisionNamespace, "revision-namespace", "", "The `namespace` for the revisions of cluster-scoped parents, if not that of the Pod or the context.")
	f.Func("target-label-selector", "Serve only the controller objects that match this `selector`.", func(text string) (err error) {
		s.host.Selector, err = labels.Parse(text)
		return err
	})
	strategy := choice(f, "apply-strategy", "How children are written, by default merged in this process", "dynamic-apply", "server-side-apply")
	manager := f.String("apply-strategy-ssa-field-manager", parents.FieldManager, "The field `manager`, under server-side-apply.")

	f.StringVar(&s.metrics, "metrics-address", s.metrics, "Serve /metrics at this `address`. 0 is off; in a Pod the default is :9999.")
	f.StringVar(&s.probes, "health-probe-bind-address", s.probes, "Serve /healthz and /readyz at this `address`. 0 is off; in a Pod the default is :8081.")
	f.StringVar(&s.profiles, "pprof-address", "", "Serve /debug/pprof/ and /debug/controllers at this `address`, to anyone who reaches it.")

	f.BoolVar(&s.elect, "leader-election", false, "Let only the replica that holds a Lease write.")
	f.StringVar(&s.election.Name, "leader-election-id", name, "The `name` of the Lease.")
	f.StringVar(&s.election.Namespace, "leader-election-namespace", "", "The `namespace` of the Lease, if not that of the Pod or the context.")
	choice(f, "leader-election-resource-lock", "What holds the lock", "leases")
	s.log.addFlags(f)

	if err := f.Parse(args); errors.Is(err, flag.ErrHelp) {
		f.SetOutput(help)
		f.Usage()
		return nil, err
	} else if err != nil {
		if strings.HasSuffix(err.Error(), "parse error") { // That is all that package flag says.
			err = fmt.Errorf("%w; give a duration with its unit, as in 30s, and a number without one", err)
		}
		return nil, fmt.Errorf("%w; --help lists the flags", err)
	} else if f.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; there are only flags, and a switch takes its value as in --leader-election=false", f.Arg(0))
	}
	if parents.ServerSide = *strategy == "server-side-apply"; parents.ServerSide {
		parents.FieldManager = *manager
	}
	return s, s.check()
}

func (s *settings) check() error {
	const maxAnswer, maxFieldManager = 1 << 30, 128
	parents := s.host.Parents
	var errs []error
	require := func(ok bool, flag, what string) {
		if !ok {
			errs = append(errs, fmt.Errorf("--%s must be %s", flag, what))
		}
	}
	require(s.workers > 0, "workers", "at least 1")
	require(s.burst > 0 || s.qps <= 0, "client-go-burst", "at least 1")
	require(s.host.DiscoveryInterval > 0, "discovery-interval", "positive")
	require(parents.Resync >= 0, "cache-flush-interval", "0 or more")
	require(parents.EventsQPS >= 0, "events-qps", "0 or more")
	require(parents.EventsBurst >= 0, "events-burst", "0 or more")
	require(s.host.Hooks.MaxAnswer > 0 && s.host.Hooks.MaxAnswer <= maxAnswer, "max-answer-bytes", "between 1 byte and 1 GiB")
	require(parents.FieldManager != "" && len(parents.FieldManager) <= maxFieldManager, "apply-strategy-ssa-field-manager", "1 to 128 characters long")
	address := func(flag string, value *string) {
		if *value == "0" {
			*value = ""
		}
		_, _, err := net.SplitHostPort(*value)
		require(*value == "" || err == nil, flag, "an address such as :8080, or 0")
	}
	address("metrics-address", &s.metrics)
	address("health-probe-bind-address", &s.probes)
	address("pprof-address", &s.profiles)
	return errors.Join(errs...)
}

// choice adds a flag whose value is one of a few words, or empty if it is not given.
func choice(f *flag.FlagSet, flag, usage string, words ...string) *string {
	var chosen string
	list := strings.Join(words, ", ")
	f.Func(flag, usage+": one `word` of "+list+".", func(text string) error {
		if chosen = strings.ToLower(text); !slices.Contains(words, chosen) {
			return errors.New("use one of " + list)
		}
		return nil
	})
	return &chosen
}
