// Command foo-controller runs the Foo controller. --help lists its flags.
package main

import (
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
)

func main() { app.Main("foo-controller", foo.Setup, foo.Metrics) }
