package controller_test

import (
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestAWarningThatComesWithEveryWriteIsLoggedOnce(t *testing.T) {
	var logged []string
	log := funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{})
	m, err := controller.NewManager(&rest.Config{Host: "https://127.0.0.1:0"}, controller.Options{Logger: log})
	noError(t, err)
	for _, text := range []string{"v1 Endpoints is deprecated", "v1 Endpoints is deprecated", "unknown field"} {
		m.RESTConfig().WarningHandlerWithContext.HandleWarningHeaderWithContext(t.Context(), 299, "-", text)
	}
	if len(logged) != 2 || !strings.Contains(logged[1], "unknown field") {
		t.Errorf("logged %q, want each warning once", logged)
	}
}
