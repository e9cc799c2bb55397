// Command database keeps a database in the cloud for each Database.
package main

import (
	"flag"

	"github.com/evenkeel-dev/evenkeel/controller/app"
)

func main() {
	var provider folder
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.StringVar(&provider.dir, "cloud-dir", "cloud", "the folder that stands in for a cloud")
	app.Program{Name: "database-controller", Flags: flags}.Main(setup(&provider))
}
