// Package metacontroller runs controllers that are written as webhooks, in any
// language. It serves the CompositeController and DecoratorController objects of
// Metacontroller, and takes over a cluster from it.
//
// cmd/metacontroller is the program, and docs/metacontroller.md its manual.
package metacontroller

import (
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/host"
)

// Setup adds the host of both kinds of controller to m, with the program's
// default settings. The cluster needs the CRDs in deploy/crds.yaml.
func Setup(m *controller.Manager) error { return host.Defaults().Setup(m) }
