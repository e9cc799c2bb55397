package debugpage

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestOverviewIsCutShortButEveryObjectCanBeFound(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var page http.Handler
		env.Start(func(m *controller.Manager) error {
			page = New((*manager.Manager)(m))
			_, err := controller.New(m, controller.Config[*widget.Widget]{
				Name: "widget", For: controller.Watch[*widget.Widget](m, widget.AddToScheme),
				Reconciler: reconcile.Func[*widget.Widget](func(context.Context, *widget.Widget) error { return nil }),
			})
			return err
		})
		get := func(target string) string {
			response := httptest.NewRecorder()
			if page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil)); response.Code != http.StatusOK {
				t.Errorf("%s: status %d", target, response.Code)
			}
			return response.Body.String()
		}
		for i := range maxObjects + 1 {
			ktest.Create(env, widget.New(fmt.Sprint("w", i)))
		}
		if body := get("/"); strings.Count(body, `"passes"`) != maxObjects || !strings.Contains(body, `"truncated": true`) {
			t.Errorf("%d objects are listed", strings.Count(body, `"passes"`))
		}
		if body := get("/?name=w0"); !strings.Contains(body, "Widget default/w0 created") {
			t.Errorf("the oldest object is not found:\n%s", body)
		}
	})
}
