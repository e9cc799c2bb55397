// Command store-controller runs the Store controller. --help lists its flags.
package main

import (
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/store"
)

func main() { app.Main("store-controller", store.Setup) }
