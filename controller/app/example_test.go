package app_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// With this config file, --region=west would win over the first line:
//
//	region: south
//	settings:
//	  poll: 30s
func ExampleProgram() {
	flags := new(flag.FlagSet)
	region := flags.String("region", "north", "The `name` of the region to bill in.")
	settings := struct {
		Poll time.Duration `json:"poll"`
	}{Poll: time.Minute}

	app.Program{Name: "billing", Flags: flags, Settings: &settings}.Main(func(m *controller.Manager) error {
		fmt.Println(*region, settings.Poll) // Add controllers here.
		return nil
	})
}

func ExampleMonitorOf() {
	cluster := apiserver.New(apiserver.Options{})
	defer cluster.Close()
	m, err := controller.NewManager(cluster.Config(), controller.Options{})
	if err != nil {
		panic(err)
	}
	err = m.Setup(func(m *controller.Manager) error {
		controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
		sent := prometheus.NewCounter(prometheus.CounterOpts{Name: "invoices_sent_total"})
		return app.MonitorOf(m).Registry().Register(sent)
	})
	if err != nil {
		panic(err)
	}

	response := httptest.NewRecorder()
	app.MonitorOf(m).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	fmt.Print(response.Code, " ", response.Body)
	// Output: 503 the cache of ConfigMap is not filled yet
}

// A host with its own main takes the parts that it wants.
func Example_parts() {
	run := func() error {
		ctx, stop := app.SignalContext(context.Background())
		defer stop()
		config, _, err := app.LoadKubeconfig("", "")
		if err != nil {
			return err
		}
		m, err := controller.NewManager(config, controller.Options{})
		if err != nil {
			return err
		}
		_, stopServing, err := app.Endpoint{Address: ":8443"}.Start(m, app.MonitorOf(m))
		if err != nil {
			return err
		}
		defer stopServing()
		return m.Run(ctx)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
