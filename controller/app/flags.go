package app

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// settings is what the flags and the config file say.
type settings struct {
	flags *flag.FlagSet
	// origins tells, for messages, where each flag got its value.
	origins map[string]string
	// tuned tells where the file names each controller.
	tuned map[string]string

	help, version       bool
	file                string
	kubeconfig, context string
	qps                 float64
	burst               int
	options             controller.Options
	leaderElect         bool
	election            leader.Options
	metrics             Endpoint
	probeAddress        string
	profiling           bool
	verbosity           int
	logFormat           string
}

func newSettings() *settings {
	s := &settings{
		flags: flag.NewFlagSet("", flag.ContinueOnError), origins: map[string]string{}, tuned: map[string]string{},
		options:   controller.Options{Workers: manager.DefaultWorkers, GracePeriod: manager.DefaultGracePeriod, StartupTimeout: manager.DefaultStartupTimeout},
		election:  leader.Options{LeaseDuration: elect.DefaultLeaseDuration},
		logFormat: "text",
	}
	f := s.flags
	f.Var(value(&s.help, parseBool), "help", "Print this and exit.")
	f.Var(value(&s.version, parseBool), "version", "Print the version and exit.")
	f.StringVar(&s.file, "config", "", "A YAML or JSON `file` whose keys are these flags. A flag beats the file.")

	f.StringVar(&s.kubeconfig, "kubeconfig", "", "The kubeconfig `file`. Without it: KUBECONFIG, else the Pod's service account, else ~/.kube/config.")
	f.StringVar(&s.context, "context", "", "The `name` of a context in the kubeconfig, if not the current one.")
	f.Var(value(&s.qps, parseRate), "kube-api-qps", "Limit requests to this `number` a second. There is no limit without it.")
	f.Var(value(&s.burst, atLeast(0)), "kube-api-burst", "The `number` of requests in a burst, with --kube-api-qps.")

	f.Var(commaList{&s.options.Namespaces, checkNamespace}, "namespace", "Watch only the namespaces in this `list`, not all.")
	f.Var(commaList{&s.options.Controllers, nil}, "controllers", "The `list` of controllers to run: a enables a, -a disables it, * enables the rest.")
	f.Var(value(&s.options.Workers, atLeast(1)), "workers", "The `number` of passes at once, for each controller that has no number of its own.")
	f.Var(value(&s.options.StartupTimeout, parsePositiveDuration), "startup-timeout", "Give up if the caches are not filled after this `duration`.")
	f.Var(value(&s.options.GracePeriod, parsePositiveDuration), "grace-period", "At a stop, cancel the passes that still run after this `duration`.")

	f.Var(value(&s.leaderElect, parseBool), "leader-elect", "Let only the replica that holds a Lease run controllers.")
	f.StringVar(&s.election.Name, "leader-elect-resource-name", "", "The `name` of the Lease, if not the program's.")
	f.StringVar(&s.election.Namespace, "leader-elect-resource-namespace", "", "The `namespace` of the Lease, if not that of the Pod or the context.")
	f.Var(value(&s.election.LeaseDuration, parsePositiveDuration), "leader-elect-lease-duration", "Standbys wait this `duration` behind a leader that has gone silent.")
	f.Var(value(&s.election.RenewDeadline, parsePositiveDuration), "leader-elect-renew-deadline", "A leader that cannot renew stops after this `duration`, by default two thirds of the lease's.")
	f.Var(value(&s.election.RetryPeriod, parsePositiveDuration), "leader-elect-retry-period", "The `duration` between renewals, by default a fifth of the renew deadline.")

	f.Var(value(&s.options.Shards, atLeast(0)), "shards", "Divide the objects into this `number` of shards, which all replicas work on at once. It implies --leader-elect.")
	f.Var(value(&s.options.ShardByNamespace, parseBool), "shard-by-namespace", "Keep the objects of a namespace in one shard.")

	f.Var(value(&s.probeAddress, parseAddress), "health-probe-bind-address", "Serve /healthz and /readyz at this `address`, such as :8081.")
	f.Var(value(&s.metrics.Address, parseAddress), "metrics-bind-address", "Serve /metrics and /debug/controllers at this `address`, such as :8443.")
	f.Var(value(&s.metrics.Secure, parseOptionalBool), "metrics-secure", "Demand TLS, a token and a right at the metrics address. That is the default unless it is loopback.")
	f.StringVar(&s.metrics.CertDir, "metrics-cert-path", "", "A `folder` with tls.crt and tls.key, which are reloaded. Without it the certificate is self-signed.")
	f.Var(value(&s.profiling, parseBool), "profiling", "Serve /debug/pprof/ at the metrics address.")

	f.Var(value(&s.verbosity, atLeast(0)), "v", "The `level` of detail in the log. 2 shows every pass.")
	f.Var(value(&s.logFormat, oneOf("text", "json")), "logging-format", "The `format` of the log: text or json.")
	return s
}

// parse reads the arguments, and the config file that they name.
func (p Program) parse(args []string) (*settings, error) {
	if p.Name == "" {
		return nil, errors.New("a Program needs a Name")
	}
	if err := checkSettingsTarget(p.Settings); err != nil {
		return nil, err
	}
	s := newSettings()
	if err := s.addFlags(p.Flags); err != nil {
		return nil, err
	}
	given, err := s.scan(args)
	if err != nil {
		return nil, err
	}
	for _, a := range given {
		s.origins[a.name] = "--" + a.name
	}
	apply := func(early bool) error {
		for _, a := range given {
			if commandLineOnly(a.name) == early {
				if err := s.set(a.name, a.text, "--"+a.name); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := apply(true); err != nil || s.help || s.version {
		return s, err
	}
	// The file goes first, since a flag may be bound to a field of Settings.
	if s.file != "" {
		if err := s.readFile(p.Settings); err != nil {
			return nil, err
		}
	}
	if err := apply(false); err != nil {
		return nil, err
	}
	return s, s.checkTogether()
}

func commandLineOnly(name string) bool {
	return name == "config" || name == "help" || name == "version"
}

func (s *settings) addFlags(own *flag.FlagSet) (err error) {
	if own == nil {
		return nil
	}
	own.VisitAll(func(f *flag.Flag) {
		if s.flags.Lookup(f.Name) != nil || f.Name == tuningKey || f.Name == settingsKey {
			err = fmt.Errorf("the program's own flag --%s has a name that package app uses; rename it", f.Name)
			return
		}
		s.flags.Var(f.Value, f.Name, f.Usage)
	})
	return err
}

type assignment struct{ name, text string }

// scan splits the arguments by the rules of package flag, and sets nothing.
func (s *settings) scan(args []string) ([]assignment, error) {
	var given []assignment
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, text, hasText := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
		if name == "h" && s.flags.Lookup(name) == nil {
			name = "help"
		}
		f := s.flags.Lookup(name)
		switch {
		case arg == "--" && i == len(args)-1:
			continue
		case !strings.HasPrefix(arg, "-") || name == "":
			return nil, fmt.Errorf("unexpected argument %q; there are only flags, and a switch takes its value as in --leader-elect=false", arg)
		case f == nil:
			return nil, fmt.Errorf("unknown flag --%s%s; --help lists the flags", name, suggest(name, s.flagNames()))
		case hasText:
		case isSwitch(f):
			text = "true"
		case i == len(args)-1 || strings.HasPrefix(args[i+1], "--"):
			return nil, fmt.Errorf("--%s needs a value", name)
		default:
			i++
			text = args[i]
		}
		given = append(given, assignment{name, text})
	}
	return given, nil
}

func isSwitch(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

func (s *settings) set(name, text, origin string) error {
	s.origins[name] = origin
	if err := s.flags.Set(name, text); err != nil {
		return fmt.Errorf("%s: bad value %q: %w", origin, text, err)
	}
	return nil
}

func (s *settings) flagNames() (names []string) {
	s.flags.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	return names
}

// checkTogether refuses values that contradict each other, or would do nothing.
func (s *settings) checkTogether() error {
	switch {
	case s.origins["controllers"] != "" && len(s.options.Controllers) == 0: // As from a variable that is not set.
		return fmt.Errorf("%s: the list is empty; for all controllers, give *", s.origins["controllers"])
	case s.burst > 0 && s.qps == 0:
		return fmt.Errorf("%s: there is no limit to burst over; set kube-api-qps too", s.origins["kube-api-burst"])
	case s.profiling && s.metrics.Address == "":
		return fmt.Errorf("%s: profiles are served at the metrics address; set metrics-bind-address too", s.origins["profiling"])
	case s.metrics.CertDir != "" && s.metrics.Secure != nil && !*s.metrics.Secure:
		return fmt.Errorf("%s: the certificate would go unused, since %s turns TLS off", s.origins["metrics-cert-path"], s.origins["metrics-secure"])
	case s.metrics.CertDir != "" && s.metrics.Address == "":
		return fmt.Errorf("%s: the certificate would go unused; set metrics-bind-address too", s.origins["metrics-cert-path"])
	case s.options.ShardByNamespace && s.options.Shards == 0:
		return fmt.Errorf("%s: there are no shards; set shards too", s.origins["shard-by-namespace"])
	case s.options.Shards > shard.Max:
		return fmt.Errorf("%s: there can be at most %d shards", s.origins["shards"], shard.Max)
	case s.options.Shards > 0 && !s.leaderElect && s.origins["leader-elect"] != "":
		return fmt.Errorf("%s: shards need Leases, which %s turns off", s.origins["shards"], s.origins["leader-elect"])
	case s.leaderElect, s.options.Shards > 0:
		s.leaderElect = true
		return s.checkElection()
	}
	for name, origin := range s.origins {
		if strings.HasPrefix(name, "leader-elect-") && s.origins["leader-elect"] == "" {
			return fmt.Errorf("%s: without leader-elect, every replica writes; set it, to true or to false", origin)
		}
	}
	return nil
}

// checkElection has package leader judge its settings, and adds where they were given.
func (s *settings) checkElection() error {
	options := s.election
	options.Name, options.Namespace = cmp.Or(options.Name, "default"), cmp.Or(options.Namespace, "default")
	_, err := leader.New(&rest.Config{}, options) // It connects only when it runs.
	if err == nil {
		return nil
	}
	var origins []string
	for _, name := range slices.Sorted(maps.Keys(s.origins)) {
		if strings.HasPrefix(name, "leader-elect-") {
			origins = append(origins, s.origins[name])
		}
	}
	return fmt.Errorf("%s: %w", strings.Join(origins, ", "), err)
}

// checkNames does what Manager.Run would, but knows where each name was written.
func (s *settings) checkNames(known []string) error {
	check := func(name, origin string) error {
		if slices.Contains(known, name) {
			return nil
		}
		return fmt.Errorf("%s: unknown controller %q; there are %s", origin, name, strings.Join(known, ", "))
	}
	for _, item := range s.options.Controllers {
		if err := check(strings.TrimPrefix(item, "-"), s.origins["controllers"]); err != nil && item != "*" {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.tuned)) {
		if err := check(name, s.tuned[name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *settings) printUsage(w io.Writer, program string) {
	fmt.Fprintf(w, "Usage: %s [flags]\n\n", program)
	s.flags.VisitAll(func(f *flag.Flag) {
		head := "--" + f.Name
		if len(f.Name) == 1 {
			head = head[1:]
		}
		placeholder, usage := flag.UnquoteUsage(f)
		if !isSwitch(f) {
			head += " " + strings.ToUpper(placeholder)
		}
		if !slices.Contains([]string{"", "0", "0s", "false"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %s\n      %s\n", head, usage)
	})
}

// suggest finds a name that differs from the given one only in case and
// punctuation, or that is the only one to contain it.
func suggest(name string, known []string) string {
	bare := func(s string) string {
		return strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(s))
	}
	near := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return bare(k) != bare(name) })
	if len(near) == 0 {
		near = slices.DeleteFunc(slices.Clone(known), func(k string) bool { return !strings.Contains(bare(k), bare(name)) })
	}
	if len(near) != 1 {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", near[0])
}
