// Command cdevents-controller tells a collector what happens to Deployments and Pods.
package main

import (
	"flag"

	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
)

func main() {
	settings := cdevents.DefaultSettings()
	program(settings).Main(settings.Setup)
}

func program(s *cdevents.Settings) app.Program {
	flags := new(flag.FlagSet)
	flags.StringVar(&s.Sink, "sink", "", "The collector's `URL`, or - for lines of JSON on standard output.")
	flags.StringVar(&s.StateNamespace, "state-namespace", "", "The `namespace` for the program's own ConfigMaps, if not that of the Pod or the context.")
	return app.Program{Name: "cdevents-controller", Flags: flags, Settings: s, Namespace: &s.StateNamespace}
}
