package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const selectableCRD = "testdata/selectable.yaml"

var selectableKind = schema.GroupVersionKind{Group: "selectable.example.com", Version: "v1", Kind: "Sample"}

func addSelectable(s *runtime.Scheme) error {
	// Under the name Widget, other tests on the same server could not tell which CRD is theirs.
	s.AddKnownTypeWithName(selectableKind, &Widget{})
	s.AddKnownTypeWithName(selectableKind.GroupVersion().WithKind("SampleList"), &widget.WidgetList{})
	return nil
}

// judgedAsByTheServer stores objects with the given members. For each field, it then compares the
// server's lists with what uncached kinds, which have no watch to go by, take to be in scope.
func judgedAsByTheServer[T reconcile.Object](t *testing.T, gvk schema.GroupVersionKind, add func(*runtime.Scheme) error, values map[string]string, objects ...string) {
	t.Run(gvk.GroupKind().String(), func(t *testing.T) {
		cp := plane.Get(t)
		config, namespace := cp.Config(), ""
		if config.QPS = -1; gvk.Kind != "Node" {
			namespace = cp.Namespace(t)
		}
		resource, _ := meta.UnsafeGuessKindToResource(gvk)
		client := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(namespace)
		var names []string
		for i, members := range objects {
			name := fmt.Sprint("selected-", i)
			body := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", gvk.GroupVersion(), gvk.Kind, name, members)
			_, err := client.Patch(t.Context(), name, types.ApplyPatchType, []byte("---\n"+strings.ReplaceAll(body, "NAMESPACE", namespace)), metav1.PatchOptions{FieldManager: "test"})
			noError(t, err)
			defer func() { noError(t, client.Delete(t.Context(), name, metav1.DeleteOptions{})) }()
			names = append(names, name)
		}
		gets := map[string][]func(name string) error{}
		runDeclared(t, config, func(m *controller.Manager) {
			for field, set := range values {
				for _, term := range []string{"=", "=false", "!=false", "=0", "!=0", "=" + set, "!=" + set} {
					selector := fields.ParseSelectorOrDie(field + term)
					typed := controller.Watch(m, add, controller.WatchOptions[T]{Fields: selector, Mode: controller.Uncached})
					untyped := controller.WatchKind(m, gvk, controller.WatchOptions[*unstructured.Unstructured]{Fields: selector, Mode: controller.Uncached})
					gets[field+term] = []func(string) error{
						func(name string) error { _, err := typed.Get(t.Context(), namespace, name); return err },
						func(name string) error { _, err := untyped.Get(t.Context(), namespace, name); return err },
					}
				}
			}
		})
		for selector, gets := range gets {
			list, err := client.List(t.Context(), metav1.ListOptions{FieldSelector: selector})
			noError(t, err)
			for i, name := range names {
				selected := slices.ContainsFunc(list.Items, func(u unstructured.Unstructured) bool { return u.GetName() == name })
				for _, get := range gets {
					if err := get(name); selected && err != nil || !selected && !errors.Is(err, controller.ErrOutOfScope) {
						t.Errorf("%s selects {%s} on the server: %t, but Get returns %v", selector, objects[i], selected, err)
					}
				}
			}
		}
	})
}

func TestAFieldSelectorIsJudgedAsTheServerJudgesIt(t *testing.T) {
	noError(t, plane.Get(t).InstallCRDs(t.Context(), selectableCRD))
	const containers, event = "containers: [{name: c, image: i}]", "{kind: Pod, name: p, namespace: NAMESPACE}, type: Normal, reason: R"
	core := corev1.SchemeGroupVersion.WithKind
	judgedAsByTheServer[*Widget](t, selectableKind, addSelectable, map[string]string{"spec.size": "2", "spec.color": "red", "spec.paused": "true", "status.size": "2"},
		"spec: {}", "spec: {size: 0, color: '0', paused: false}, status: {size: 0}", "spec: {size: 2, color: red, paused: true}, status: {size: 2}")
	judgedAsByTheServer[*corev1.Pod](t, core("Pod"), corev1.AddToScheme, map[string]string{"spec.hostNetwork": "true", "spec.nodeName": "n", "spec.host": "n", "status.podIPs": "x"},
		"spec: {"+containers+"}", "spec: {hostNetwork: true, nodeName: 'n', terminationGracePeriodSeconds: 0, "+containers+"}")
	judgedAsByTheServer[*corev1.Node](t, core("Node"), corev1.AddToScheme, map[string]string{"spec.unschedulable": "true"}, "spec: {}", "spec: {unschedulable: true}")
	judgedAsByTheServer[*corev1.ReplicationController](t, core("ReplicationController"), corev1.AddToScheme, map[string]string{"status.replicas": "1"},
		"spec: {template: {metadata: {labels: {a: b}}, spec: {"+containers+"}}}")
	judgedAsByTheServer[*batchv1.Job](t, batchv1.SchemeGroupVersion.WithKind("Job"), batchv1.AddToScheme, map[string]string{"status.successful": "1"},
		"spec: {template: {spec: {restartPolicy: Never, "+containers+"}}}")
	judgedAsByTheServer[*corev1.Event](t, core("Event"), corev1.AddToScheme, map[string]string{"source": "a", "involvedObject.uid": "u"},
		"involvedObject: "+event, "reportingComponent: a, involvedObject: "+event, "source: {component: b}, reportingComponent: a, involvedObject: "+event)
	judgedAsByTheServer[*eventsv1.Event](t, eventsv1.SchemeGroupVersion.WithKind("Event"), eventsv1.AddToScheme, map[string]string{"reportingController": "a", "regarding.name": "p"},
		"eventTime: '2026-01-01T00:00:00.000000Z', action: A, reportingController: a, reportingInstance: i, regarding: "+event)
}

func TestAWriteIsJudgedByWhatTheServerStoresAndNotByItsGoValue(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var writer *controller.Kind[*Widget]
		kinds := map[string]*controller.Kind[*Widget]{}
		env.Start(func(m *controller.Manager) error {
			writer = controller.Watch[*Widget](m, addSelectable)
			for _, selector := range []string{"spec.size=0", "spec.size!=0"} {
				kinds[selector] = controller.Watch(m, addSelectable, controller.WatchOptions[*Widget]{Fields: fields.ParseSelectorOrDie(selector)})
			}
			return nil
		})
		defer env.HoldWatch("samples")()
		_, err := writer.Create(env.Context(), &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: env.Namespace(), Name: "no-size"}})
		noError(t, err)
		for selector, want := range map[string]int{"spec.size=0": 0, "spec.size!=0": 1} {
			found, err := kinds[selector].List(env.Context(), controller.Query{Namespace: env.Namespace()})
			noError(t, err)
			equal(t, "objects with "+selector, len(found), want)
		}
	}, ktest.CRDs(selectableCRD))
}
