// Command cdevents-controller tells a collector what happens to Deployments and Pods.
package main

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"runtime/debug"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
)

// gcPercent is lower than Go's 100, because the heap is mostly caches that hardly
// change: collecting more often costs little, and saves a quarter of the memory.
const gcPercent = 35

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	settings := cdevents.DefaultSettings()
	program(settings).Main(settings.Setup)
}

func program(s *cdevents.Settings) app.Program {
	flags := new(flag.FlagSet)
	flags.StringVar(&s.Sink, "sink", "", "The collector's `URL`, or - for lines of JSON on standard output.")
	flags.StringVar(&s.StateNamespace, "state-namespace", "", "The `namespace` for the program's own ConfigMaps, if not that of the Pod or the context.")
	return app.Program{Name: "cdevents-controller", Flags: flags, Settings: s, Configure: func(startup *app.Startup) error {
		s.StateNamespace = cmp.Or(s.StateNamespace, startup.Namespace)
		return refuseShards(startup.Options)
	}}
}

// refuseShards spares the user replicas that would hold Leases and do nothing.
func refuseShards(options controller.Options) error {
	if options.Shards > 0 {
		return errors.New("--shards is not supported, since it labels workloads and this program only reads them; " +
			"to divide a cluster, run instances with different --namespace lists or selectors")
	}
	return nil
}
