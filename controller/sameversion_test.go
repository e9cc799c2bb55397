package controller_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

const gizmoCRD = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "gizmos.%[1]s"},
"spec": {"group": "%[1]s", "scope": "Namespaced", "names": {"plural": "gizmos", "kind": "Gizmo"}, "versions": [{"name": "v1", "served": true, "storage": true,
"schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object", "properties": {"mode": {"type": "string"%[2]s}}}}}}}]}}`

// The API server applies a CRD's defaults on each read, so a new one changes objects under the same resourceVersion.
func TestANewDefaultReachesReadsAndSubscribers(t *testing.T) {
	type object = *unstructured.Unstructured
	modeOf := func(obj object) string {
		mode, _, _ := unstructured.NestedString(obj.Object, "spec", "mode")
		return mode
	}
	for name, options := range map[string]controller.WatchOptions[object]{
		"full": {}, "ondemand": {Mode: controller.OnDemand}, "transformed": {Transform: func(object) {}},
	} {
		t.Run(name, func(t *testing.T) {
			s := realSite(t, &plane)
			version := schema.GroupVersion{Group: name + "." + strings.ToLower(s.namespace) + ".example.com", Version: "v1"}
			install := func(extra string) {
				path := filepath.Join(t.TempDir(), "crd.json")
				noError(s, os.WriteFile(path, fmt.Appendf(nil, gizmoCRD, version.Group, extra), 0o600))
				noError(s, s.plane.InstallCRDs(s.Context(), path))
			}
			install("")
			client := s.dynamic.Resource(version.WithResource("gizmos")).Namespace(s.namespace)
			for name, spec := range map[string]map[string]any{"bare": {}, "set": {"mode": "fast"}} {
				obj := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
				obj.SetGroupVersionKind(version.WithKind("Gizmo"))
				obj.SetName(name)
				_, err := client.Create(s.Context(), obj, metav1.CreateOptions{})
				noError(s, err)
			}

			var passes notebook
			r, lagging := s.replica(controller.Options{}), s.replica(controller.Options{})
			_, err := controller.New(r.Manager, controller.Config[object]{
				Name: "gizmo",
				For: controller.WatchKind(r.Manager, version.WithKind("Gizmo"), options).
					When(func(before, after object) bool { return before.GetGeneration() != after.GetGeneration() }),
				Reconciler: reconcile.Func[object](func(_ context.Context, obj object) error {
					passes.add(obj.GetName(), modeOf(obj))
					return nil
				}),
			})
			noError(s, err)
			stale := controller.WatchKind(lagging.Manager, version.WithKind("Gizmo"), options)
			r.start()
			lagging.start()
			defer lagging.lag()()
			s.await("the first passes", func() bool { return passes.count() == 2 })

			install(`, "default": "safe"`)
			s.await("a pass with the default", func() bool { return passes.count("bare safe") > 0 })
			live, err := stale.Live().Get(s.Context(), s.namespace, "bare")
			noError(s, err)
			equal(s, "the mode that Live returns", modeOf(live), "safe")
			noError(s, r.stop())
			equal(s, "passes over the object that did not change", passes.count("set"), 1)
		})
	}
}
