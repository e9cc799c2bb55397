// Command mirror-controller runs the Mirror controller. --help lists its flags.
package main

import (
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/mirror"
)

func main() { app.Main("mirror-controller", mirror.Setup) }
