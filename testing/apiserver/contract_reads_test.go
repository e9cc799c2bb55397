package apiserver_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const names = ".items[*].metadata.name"

func TestListsAreSortedAndSelected(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: c, labels: {tier: web}", "spec: {color: red}"))
		c.create(widgets, widget("name: a, labels: {tier: db}", "spec: {color: red}"))
		c.create(widgets, widget("name: b", ""))
		c.get(widgets).has(names, "a b c").has(".kind", "WidgetList")
		c.get(widgets+"?labelSelector="+url.QueryEscape("tier notin (db)")).has(names, "b c")
		c.get(widgets+"?fieldSelector=spec.color=red,metadata.name!=a").has(names, "c")
		c.get("/apis/example.com/v1/widgets?fieldSelector=metadata.namespace=$NS,metadata.name=b").has(names, "b")
		c.get(widgets+"?fieldSelector=spec.note=x").fails(400, metav1.StatusReasonBadRequest, "field label not supported: spec.note")
		c.get(widgets + "?labelSelector=a%20b").is(400)

		c.create(pods, pod("name: placed", "nodeName: node"))
		c.create(pods, pod("name: pending", ""))
		c.get(pods+"?fieldSelector=spec.nodeName=node").has(names, "placed").has(".items[0].kind", "")
		c.get(pods+"?fieldSelector=spec.nodeName=,status.phase=Pending").has(names, "pending")
		c.get(secrets).has(".items", "[]")
	})
}

func TestPagesShowOneMoment(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for _, name := range []string{"a", "b", "c", "d"} {
			c.create(configMaps, configMap("name: "+name, "data: {k: old}"))
		}
		first := c.get(configMaps+"?limit=2").has(names, "a b").has(".metadata.remainingItemCount", "2")
		c.delete(configMaps+"/c", "").is(200)
		c.merge(configMaps+"/d", "{data: {k: new}}").is(200)
		c.create(configMaps, configMap("name: e", ""))
		c.get(configMaps+"?limit=3&continue="+first.at(".metadata.continue")).has(names, "c d").has(".items[*].data.k", "old old").
			has(".metadata.resourceVersion", first.version()).has(".metadata.continue", "")
		c.get(configMaps+"?resourceVersionMatch=Exact&resourceVersion="+first.version()).has(names, "a b c d")
		c.get(configMaps).has(names, "a b d e")
		c.get(configMaps + "?continue=nonsense").is(400)
		c.get(configMaps + "?resourceVersionMatch=Exact").invalid("resourceVersionMatch")
	})
}

func TestWatchResumesAndFollowsItsSelector(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for path, body := range map[string]func(string, string) string{widgets: widget, configMaps: configMap} {
			start := c.create(path, body("name: a, labels: {k: in}", ""))
			c.create(path, body("name: b", ""))
			entered := c.merge(path+"/b", "{metadata: {labels: {k: in}}}")
			w := c.watch(path, "labelSelector=k=in&resourceVersion="+start.version())
			c.merge(path+"/b", "{metadata: {annotations: {k: v}}}").is(200)
			left := c.merge(path+"/b", "{metadata: {labels: {k: out}}}")
			w.next("ADDED", "b").has(".metadata.resourceVersion", entered.version())
			w.next("MODIFIED", "b")
			w.next("DELETED", "b").has(".metadata.labels.k", "in").has(".metadata.resourceVersion", left.version())

			fresh := c.watch(path, "fieldSelector=metadata.name=a")
			fresh.next("ADDED", "a")
			c.delete(path+"/b", "").is(200)
			c.delete(path+"/a", "").is(200)
			fresh.next("DELETED", "a")
			w.next("DELETED", "a")
		}
	})
}

const streamingList = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"

func TestStreamingListEndsWithABookmark(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		c.create(widgets, widget("name: a", ""))
		if r := c.get(widgets + "?watch=true&" + streamingList); r.at(".type") == "ERROR" && c.config.Transport == nil {
			_, old := inMemory(t, apiserver.Options{NoStreamingLists: true})
			equal(t, "refusal", old.get(widgets+"?watch=true&"+streamingList).String(), r.String())
			t.Skip("this etcd is too old for streaming lists; only the refusal was compared")
		}
		w := c.watch(widgets, streamingList)
		w.next("ADDED", "a")
		w.next("BOOKMARK", "").has(".metadata.annotations", `{"k8s.io/initial-events-end":"true"}`).has(".kind", "Widget")
		c.create(widgets, widget("name: b", ""))
		w.next("ADDED", "b")
	})
}

func TestTypedClientsWorkInBothEncodings(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			config := rest.CopyConfig(c.config)
			config.ContentType, config.AcceptContentTypes = encoding, encoding
			ctx, client := t.Context(), kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(c.namespace)
			s, err := client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"k": "v"}}, metav1.CreateOptions{})
			check(t, err)
			equal(t, "data", string(s.Data["k"]), "v")
			list, err := client.List(ctx, metav1.ListOptions{})
			check(t, err)
			equal(t, "items", list.Items, []corev1.Secret{*s})
			w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
			check(t, err)
			s.Data["k"] = []byte("w")
			s, err = client.Update(ctx, s, metav1.UpdateOptions{})
			check(t, err)
			equal(t, "event", (<-w.ResultChan()).Object, runtime.Object(s))
			w.Stop()
			equal(t, "conflict", apierrors.IsConflict(client.Delete(ctx, "s", *metav1.NewRVDeletionPrecondition("1"))), true)
			check(t, client.Delete(ctx, "s", metav1.DeleteOptions{}))
		}
		req := c.request(http.MethodGet, widgets, "", "")
		req.Header.Set("Accept", runtime.ContentTypeProtobuf)
		resp, err := c.http.Do(req)
		check(t, err)
		resp.Body.Close()
		equal(t, "code for a custom kind in protobuf", resp.StatusCode, 406)
	})
}

func TestMetadataClientSeesOnlyMetadata(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		created := c.create(widgets, widget("name: w", "spec: {color: red}"))
		client := metadata.NewForConfigOrDie(c.config).Resource(widgetResource).Namespace(c.namespace)
		list, err := client.List(t.Context(), metav1.ListOptions{})
		check(t, err)
		equal(t, "UID", string(list.Items[0].UID), created.uid())
		w, err := client.Watch(t.Context(), metav1.ListOptions{})
		check(t, err)
		defer w.Stop()
		equal(t, "name", (<-w.ResultChan()).Object.(*metav1.PartialObjectMetadata).Name, "w")

		req := c.request(http.MethodGet, widgets+"/w", "", "")
		req.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
		c.send(req).has(".kind", "PartialObjectMetadata").has(".spec", "").has(".metadata.name", "w")
	})
}

func TestTableHasThePrinterColumns(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: w", "spec: {}"))
		c.merge(widgets+"/w/status", "{status: {conditions: [{type: Ready, status: 'True'}]}}").is(200)
		req := c.request(http.MethodGet, widgets, "", "")
		req.Header.Set("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1")
		c.send(req).has(".columnDefinitions[*].name", "Name Color Replicas Ready").
			has(".rows[0].cells", `["w",null,1,"True"]`).has(".rows[0].object.metadata.name", "w")
	})
}

func discover(t *testing.T, c *cluster, legacy bool) map[schema.GroupVersionResource]metav1.APIResource {
	client := discovery.NewDiscoveryClientForConfigOrDie(c.config)
	client.UseLegacyDiscovery = legacy
	_, lists, err := client.ServerGroupsAndResources()
	check(t, err)
	all := map[schema.GroupVersionResource]metav1.APIResource{}
	for _, list := range lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		check(t, err)
		for _, r := range list.APIResources {
			r.StorageVersionHash = ""
			if r.Version == "" { // it is that of the list
				r.Group, r.Version = gv.Group, gv.Version
			}
			r.Verbs = slices.Sorted(slices.Values(r.Verbs))
			all[gv.WithResource(r.Name)] = r
		}
	}
	return all
}

func TestDiscoveryAgreesWithTheRealServer(t *testing.T) {
	_, memory := inMemory(t, apiserver.Options{})
	notModelled := []string{
		"apiservices", "apiservices/status", "bindings", "nodes/proxy", "services/proxy",
		"pods/attach", "pods/exec", "pods/log", "pods/portforward", "pods/proxy",
	}
	for _, legacy := range []bool{false, true} {
		got := discover(t, memory, legacy)
		for name, want := range discover(t, onReal(t), legacy) {
			if !slices.Contains(notModelled, name.Resource) && (name.Group == widgetResource.Group || !isTestGroup(name.Group)) {
				equal(t, name.String(), got[name], want)
			}
		}
	}
}
