package apiserver_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestObserveSeesEachChangeAndItsAuthor(t *testing.T) {
	var log []string
	_, c := inMemory(t, apiserver.Options{Observe: func(c apiserver.Change) {
		log = append(log, fmt.Sprintf("%s %s/%s %t->%t by %s (%s)", c.Verb, c.Resource.Resource, c.Subresource, c.Before != nil, c.After != nil, c.FieldManager, c.UserAgent))
	}})
	log = nil
	owner := c.create(widgets, widget("name: w", ""))
	c.apply(configMaps+"/m", "m", configMap("name: m, "+owner.owner(), "")).is(201)
	c.merge(widgets+"/w/status", "{status: {phase: New}}").is(200)
	c.merge(widgets+"/w/status", "{status: {phase: New}}").is(200)
	c.merge(widgets+"/w?dryRun=All", "{spec: {}}").is(200)
	c.delete(widgets+"/w", "").is(200)
	equal(t, "changes", log, []string{
		"create widgets/ false->true by tester (tester/1.0)",
		"apply configmaps/ false->true by m (tester/1.0)",
		"patch widgets/status true->true by tester (tester/1.0)",
		"delete widgets/ true->false by tester (tester/1.0)",
		"delete configmaps/ true->false by kube-controller-manager (kube-controller-manager/generic-garbage-collector)",
	})
}

func TestObserveIsCalledInOrderOfVersions(t *testing.T) {
	var versions []int
	_, c := inMemory(t, apiserver.Options{Observe: func(c apiserver.Change) {
		version, _ := strconv.Atoi(c.After.GetResourceVersion())
		versions = append(versions, version)
	}})
	versions = nil
	var writers sync.WaitGroup
	for i := range 64 {
		writers.Go(func() {
			m := corev1ac.ConfigMap(fmt.Sprint("m", i%4), c.namespace).WithData(map[string]string{fmt.Sprint(i): "v"})
			if _, err := c.typed.CoreV1().ConfigMaps(c.namespace).Apply(t.Context(), m, metav1.ApplyOptions{FieldManager: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if len(versions) != 64 || !slices.IsSorted(versions) {
		t.Errorf("versions = %v", versions)
	}
}

func TestAdmitChangesOrRefusesWrites(t *testing.T) {
	_, c := inMemory(t, apiserver.Options{Admit: func(_ context.Context, c apiserver.Change) error {
		switch {
		case c.Resource != widgetResource:
		case c.After == nil:
			return errors.New("widgets are for ever")
		case c.After.GetName() == "busy":
			return fmt.Errorf("wrapped: %w", apierrors.NewServiceUnavailable("later"))
		case c.After.GetName() == "broken":
			c.After.Object["metadata"] = "text"
		default:
			return unstructured.SetNestedField(c.After.Object, c.After.GetName(), "spec", "color")
		}
		return nil
	}})
	red := c.apply(widgets+"/red", "a", widget("name: red", "spec: {color: blue}")).is(201).has(".spec.color", "red")
	c.merge(widgets+"/red", "{spec: {note: hi}}").has(".spec.color", "red").has(".metadata.uid", red.uid())
	c.post(widgets, widget("name: pink", "")).invalid("spec.color")
	c.post(widgets, widget("name: busy", "")).fails(503, metav1.StatusReasonServiceUnavailable, "later")
	c.post(widgets, widget("name: broken", "")).fails(500, metav1.StatusReasonInternalError, "Admit hook left a broken object")
	c.delete(widgets+"/red", "").fails(403, metav1.StatusReasonForbidden, "widgets are for ever")

	owner := c.create(configMaps, configMap("name: m", ""))
	c.create(widgets, widget("name: blue, "+owner.owner(), ""))
	c.delete(configMaps+"/m", "").is(200)
	c.get(widgets + "/blue").is(404)
}

// holding returns options under which writes by the manager "slow" wait for resume.
func holding(resume <-chan struct{}) apiserver.Options {
	return apiserver.Options{Admit: func(_ context.Context, c apiserver.Change) error {
		if c.FieldManager == "slow" {
			<-resume
		}
		return nil
	}}
}

func TestBlockedAdmitHoldsUpNobodyAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		_, c := inMemory(t, holding(resume))
		c.create(configMaps, configMap("name: m", ""))
		go func() {
			if _, err := c.typed.CoreV1().ConfigMaps(c.namespace).Patch(t.Context(), "m", types.MergePatchType, []byte(`{"data":{"a":"slow"}}`), metav1.PatchOptions{FieldManager: "slow"}); err != nil {
				t.Error(err)
			}
		}()
		synctest.Wait()
		c.merge(configMaps+"/m", "{data: {b: quick}}").is(200)
		close(resume)
		synctest.Wait()
		c.get(configMaps+"/m").has(".data", `{"a":"slow","b":"quick"}`)
	})
}

func TestLateCreateDoesNotOutliveItsNamespaceOrCRD(t *testing.T) {
	for _, doomed := range []string{namespaces + "/$NS", crds + "/widgets.example.com"} {
		synctest.Test(t, func(t *testing.T) {
			resume := make(chan struct{})
			server, c := inMemory(t, holding(resume))
			c.namespace = c.create(namespaces, object("v1", "Namespace", "name: doomed", "")).at(".metadata.name")
			go c.post(widgets+"?fieldManager=slow", widget("name: late", ""))
			synctest.Wait()
			c.delete(doomed, "").is(200)
			c.get(doomed).is(404)
			close(resume)
			synctest.Wait()
			check(t, server.InstallCRDs(widgetCRD))
			c.get(widgets).is(200).has(names, "")
		})
	}
}

func TestCollectorsWorkFollowsTheWriteAsEventsOfItsOwn(t *testing.T) {
	_, c := inMemory(t, apiserver.Options{})
	owner := c.create(configMaps, configMap("name: owner", ""))
	child := c.create(configMaps, configMap("name: child, "+owner.owner(), ""))
	w := c.watch(configMaps, "resourceVersion="+child.version())
	c.delete(configMaps+"/owner", "{propagationPolicy: Foreground}").has(".kind", "ConfigMap")
	c.get(configMaps).has(names, "")
	versions := []string{w.next("MODIFIED", "owner").version(), w.next("DELETED", "child").version(), w.next("DELETED", "owner").version()}
	equal(t, "distinct versions", len(slices.Compact(versions)), 3)
}

// Each of these applies differs from what is stored until the server has
// finished with it, so the field manager gives it a new time.
func TestTimeAloneMakesNoNewVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, apiserver.Options{})
		for path, body := range map[string]string{
			deployments:  object("apps/v1", "Deployment", "name: x, labels: {}", "status: {replicas: 3}, spec: {strategy: {}, selector: {matchLabels: {app: a}}, "+podTemplate+"}"),
			secrets:      object("v1", "Secret", "name: x", "stringData: {a: b}"),
			statefulSets: statefulSet("name: x", "volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"),
		} {
			first := c.apply(path+"/x", "a", body).is(201)
			time.Sleep(time.Second)
			c.apply(path+"/x", "a", body).is(200).has(".metadata.resourceVersion", first.version())
		}

		// The exception, which the real server has too.
		body := widget("name: w, labels: {}", "spec: {color: red}")
		first := c.apply(widgets+"/w", "a", body).is(201)
		time.Sleep(time.Second)
		if c.apply(widgets+"/w", "a", body).is(200).version() == first.version() {
			t.Error("an apply of a custom object with empty labels kept its version")
		}
	})
}

func TestServersShareNothing(t *testing.T) {
	first, c := inMemory(t, apiserver.Options{})
	c.create(configMaps, configMap("name: m", ""))
	second := apiserver.New(apiserver.Options{})
	defer second.Close()
	other := connect(t, second.Config(), c.namespace)
	other.get(configMaps + "/m").is(404)
	other.get(namespaces).has(names, "default kube-node-lease kube-public kube-system")
	kind := widgetResource.GroupVersion().WithKind("Widget")
	equal(t, "served", []bool{first.Serves(kind), second.Serves(kind)}, []bool{true, false})
}
