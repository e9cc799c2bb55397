// Package config reads a program's flags and its config file. Every error says
// where the bad value was given: the flag, or the file, the line and the key.
package config

import (
	"flag"
	"fmt"
	"strings"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/manifest"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// Config is what the flags and the config file say. Each exported field holds the
// value of a flag; newConfig says which.
type Config struct {
	Help, Version       bool
	Kubeconfig, Context string
	QPS                 float64
	Burst               int
	Options             controller.Options
	LeaderElect         bool
	Election            leader.Options
	ProbeAddress        string
	MetricsAddress      string
	MetricsSecure       *bool
	MetricsCertDir      string
	Profiling           bool
	Verbosity           int
	LogFormat           string

	file  string
	flags *flag.FlagSet
	// origins tells, for messages, where each flag got its value.
	origins map[string]string
	// tuningOrigins tells where the section "tuning" names each controller.
	tuningOrigins map[string]string
	// settings is what the section "settings" holds.
	settings []manifest.Value
}

func newConfig() *Config {
	c := &Config{
		flags: flag.NewFlagSet("", flag.ContinueOnError), origins: map[string]string{}, tuningOrigins: map[string]string{},
		Options:   controller.Options{Workers: manager.DefaultWorkers, GracePeriod: manager.DefaultGracePeriod, StartupTimeout: manager.DefaultStartupTimeout},
		Election:  leader.Options{LeaseDuration: elect.DefaultLeaseDuration},
		LogFormat: "text",
	}
	f := c.flags
	f.Var(value(&c.Help, parseBool), "help", "Print this and exit.")
	f.Var(value(&c.Version, parseBool), "version", "Print the version and exit.")
	f.StringVar(&c.file, "config", "", "A YAML or JSON `file` whose keys are these flags. A flag beats the file.")

	f.StringVar(&c.Kubeconfig, "kubeconfig", "", "The kubeconfig `file`. Without it: KUBECONFIG, else the Pod's service account, else ~/.kube/config.")
	f.StringVar(&c.Context, "context", "", "The `name` of a context in the kubeconfig, if not the current one.")
	f.Var(value(&c.QPS, parseRate), "kube-api-qps", "Limit requests to this `number` a second. There is no limit without it.")
	f.Var(value(&c.Burst, atLeast(0)), "kube-api-burst", "The `number` of requests in a burst, with --kube-api-qps.")

	f.Var(commaList{&c.Options.Namespaces, checkNamespace}, "namespace", "Watch only the namespaces in this `list`, not all.")
	f.Var(commaList{&c.Options.Controllers, nil}, "controllers", "The `list` of controllers to run: a enables a, -a disables it, * enables the rest.")
	f.Var(value(&c.Options.Workers, atLeast(1)), "workers", "The `number` of passes at once, for each controller that has no number of its own.")
	f.Var(value(&c.Options.StartupTimeout, parsePositiveDuration), "startup-timeout", "Give up if the caches are not filled after this `duration`.")
	f.Var(value(&c.Options.GracePeriod, parsePositiveDuration), "grace-period", "At a stop, cancel the passes that still run after this `duration`.")

	f.Var(value(&c.LeaderElect, parseBool), "leader-elect", "Let only the replica that holds a Lease run controllers. That is the default in a Pod.")
	f.StringVar(&c.Election.Name, "leader-elect-resource-name", "", "The `name` of the Lease, if not the program's.")
	f.StringVar(&c.Election.Namespace, "leader-elect-resource-namespace", "", "The `namespace` of the Lease, if not that of the Pod or the context.")
	f.Var(value(&c.Election.LeaseDuration, parsePositiveDuration), "leader-elect-lease-duration", "Standbys wait this `duration` behind a leader that has gone silent.")
	f.Var(value(&c.Election.RenewDeadline, parsePositiveDuration), "leader-elect-renew-deadline", "A leader that cannot renew stops after this `duration`, by default two thirds of the lease's.")
	f.Var(value(&c.Election.RetryPeriod, parsePositiveDuration), "leader-elect-retry-period", "The `duration` between renewals, by default a fifth of the renew deadline.")

	f.Var(value(&c.Options.Shards, atLeast(0)), "shards", "Divide the objects into this `number` of shards, which all replicas work on at once. It implies --leader-elect.")
	f.Var(value(&c.Options.ShardByNamespace, parseBool), "shard-by-namespace", "Keep the objects of a namespace in one shard.")

	f.Var(value(&c.ProbeAddress, parseAddress), "health-probe-bind-address", "Serve /healthz and /readyz at this `address`, such as :8081.")
	f.Var(value(&c.MetricsAddress, parseAddress), "metrics-bind-address", "Serve /metrics and /debug/controllers at this `address`, such as :8443.")
	f.Var(value(&c.MetricsSecure, parseOptionalBool), "metrics-secure", "Demand TLS, a token and a permission at the metrics address. That is the default unless it is loopback.")
	f.StringVar(&c.MetricsCertDir, "metrics-cert-path", "", "A `folder` with tls.crt and tls.key, which are reloaded. Without it the certificate is self-signed.")
	f.Var(value(&c.Profiling, parseBool), "profiling", "Serve /debug/pprof/ at the metrics address.")

	f.Var(value(&c.Verbosity, atLeast(0)), "v", "The `level` of detail in the log. 2 shows every pass.")
	f.Var(value(&c.LogFormat, oneOf("text", "json")), "logging-format", "The `format` of the log: text or json.")
	return c
}

// Program is what differs between programs.
type Program struct {
	// Flags and Settings are those of app.Program. Either may be nil.
	Flags    *flag.FlagSet
	Settings any
	// InPod turns leader election on by default.
	InPod bool
}

// Parse reads the arguments, and the config file that they name.
func (p Program) Parse(args []string) (*Config, error) {
	if err := checkSettingsTarget(p.Settings); err != nil {
		return nil, err
	}
	c := newConfig()
	c.LeaderElect = p.InPod // The two Pods of a rolling update must not both write.
	if err := c.addFlags(p.Flags); err != nil {
		return nil, err
	}
	given, err := c.scan(args)
	if err != nil {
		return nil, err
	}
	for _, a := range given {
		c.origins[a.name] = "--" + a.name
	}
	apply := func(early bool) error {
		for _, a := range given {
			if commandLineOnly(a.name) == early {
				if err := c.flags.Set(a.name, a.text); err != nil {
					return fmt.Errorf("--%s: bad value %q: %w", a.name, a.text, err)
				}
			}
		}
		return nil
	}
	if err := apply(true); err != nil || c.Help || c.Version {
		return c, err
	}
	// The file goes first, since a flag may be bound to a field of Settings.
	if c.file != "" {
		if err := c.readFile(p.Settings); err != nil {
			return nil, err
		}
	}
	if err := apply(false); err != nil {
		return nil, err
	}
	return c, c.validate()
}

func commandLineOnly(name string) bool {
	return name == "config" || name == "help" || name == "version"
}

func (c *Config) addFlags(own *flag.FlagSet) (err error) {
	if own == nil {
		return nil
	}
	own.VisitAll(func(f *flag.Flag) {
		if c.flags.Lookup(f.Name) != nil || f.Name == tuningKey || f.Name == settingsKey {
			err = fmt.Errorf("the program's own flag --%s has a name that package app uses; rename it", f.Name)
			return
		}
		c.flags.Var(f.Value, f.Name, f.Usage)
	})
	return err
}

type assignment struct{ name, text string }

// scan splits the arguments by the rules of package flag, and sets nothing.
func (c *Config) scan(args []string) ([]assignment, error) {
	var given []assignment
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, text, hasText := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
		if name == "h" && c.flags.Lookup(name) == nil {
			name = "help"
		}
		f := c.flags.Lookup(name)
		switch {
		case arg == "--" && i == len(args)-1:
			continue
		case !strings.HasPrefix(arg, "-") || name == "":
			return nil, fmt.Errorf("unexpected argument %q; there are only flags, and a boolean one takes its value as in --leader-elect=false", arg)
		case f == nil:
			return nil, fmt.Errorf("unknown flag --%s%s; --help lists the flags", name, suggest(name, c.flagNames()))
		case hasText:
		case isBoolFlag(f):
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

func isBoolFlag(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

func (c *Config) flagNames() (names []string) {
	c.flags.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	return names
}
