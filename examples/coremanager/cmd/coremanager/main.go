// Command coremanager runs Kubernetes' node, replication, endpoints and
// serviceaccount controllers. --help lists its flags.
package main

import (
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
)

func main() {
	settings := coremanager.DefaultSettings()
	program(settings).Main(settings.Setup)
}

// program fills settings from the config file, before their Setup is called.
func program(settings *coremanager.Settings) app.Program {
	return app.Program{
		Name: "coremanager", Settings: settings,
		Description: "The controllers are endpoints, node, replication and serviceaccount.",
	}
}
