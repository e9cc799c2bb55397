package apiserver_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const (
	admissionAPI       = "/apis/admissionregistration.k8s.io/v1/"
	validatingWebhooks = admissionAPI + "validatingwebhookconfigurations"
)

type notices struct {
	mu  sync.Mutex
	all []apiserver.Notice
}

func (n *notices) add(notice apiserver.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.all = append(n.all, notice)
}

// take returns the gaps since the last call, the serious ones with a "!".
func (n *notices) take() (gaps []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, notice := range n.all {
		gaps = append(gaps, string(notice.Gap)+map[bool]string{true: "!"}[notice.Serious])
	}
	n.all = nil
	return gaps
}

func noticing(t *testing.T, options apiserver.Options) (*notices, *cluster) {
	heard := &notices{}
	options.Notify = heard.add
	server := apiserver.New(options)
	t.Cleanup(server.Close)
	return heard, connect(t, server.Config(), "default")
}

func webhookOn(resource, more string) string {
	return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "name: checks", fmt.Sprintf(
		`webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: default, name: hooks}},
		rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: [%q]}], %s}]`, resource, more))
}

// podWith returns a Pod with more fields in its spec and its container.
func podWith(spec, container string) string {
	return object("v1", "Pod", "name: p", `spec: {containers: [{name: main, image: "app:1", `+container+"}], "+spec+"}")
}

func claimOf(size string) string {
	return object("v1", "PersistentVolumeClaim", "name: c", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "+size+"}}}")
}

// A probe is a create that admission either acts on or lets through.
type probe struct {
	path, body string
	actedOn    bool
}

// wantNoticeIfActedOn holds a gap's serious notices to what a real server does. The first probe is acted on.
func wantNoticeIfActedOn(t *testing.T, gap apiserver.Gap, setUp func(*cluster), probes ...probe) {
	t.Run("memory", func(t *testing.T) {
		for _, p := range probes {
			heard, c := noticing(t, apiserver.Options{Accept: []apiserver.Gap{apiserver.Validation}})
			setUp(c)
			equal(t, "notices of the set-up", heard.take(), nil)
			c.create(p.path, p.body)
			equal(t, "notices of "+p.body, heard.take(), map[bool][]string{true: {string(gap) + "!"}}[p.actedOn])
		}
	})
	t.Run("real", func(t *testing.T) {
		c := onReal(t)
		setUp(c)
		actedOn := func(p probe) bool {
			r := c.post(p.path+"?dryRun=All", p.body)
			return r.code == http.StatusForbidden || r.is(201).at(`.metadata.annotations.kubernetes\.io/limit-ranger`) != ""
		}
		// Admission reads from caches.
		check(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return actedOn(probes[0]), nil }))
		for _, p := range probes {
			equal(t, "acted on "+p.body, actedOn(p), p.actedOn)
		}
	})
}

func enforcing(level string) func(*cluster) {
	return func(c *cluster) {
		c.merge(namespaces+"/$NS", "{metadata: {labels: {pod-security.kubernetes.io/enforce: "+level+"}}}").is(200)
	}
}

func TestBaselinePodSecurityIsNoticedWhereAClusterRefuses(t *testing.T) {
	secured := func(fields string) string { return podWith("", "securityContext: {"+fields+"}") }
	wantNoticeIfActedOn(t, apiserver.PodSecurity, enforcing("baseline"),
		probe{pods, podWith("hostNetwork: true", ""), true},
		probe{pods, podWith("", ""), false},
		probe{pods, podWith("hostPID: true", ""), true},
		probe{pods, podWith("hostIPC: true", ""), true},
		probe{pods, podWith("volumes: [{name: v, hostPath: {path: /}}]", ""), true},
		probe{pods, podWith("securityContext: {sysctls: [{name: net.core.somaxconn, value: '1'}]}", ""), true},
		probe{pods, podWith("securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: '1'}]}", ""), false},
		probe{pods, podWith("securityContext: {seccompProfile: {type: Unconfined}}", ""), true},
		probe{pods, podWith("initContainers: [{name: init, image: i, ports: [{containerPort: 80, hostPort: 80}]}]", ""), true},
		probe{pods, podWith("", "livenessProbe: {tcpSocket: {host: example.com, port: 80}}"), true},
		probe{pods, secured("capabilities: {add: [CHOWN]}"), false},
		probe{pods, secured("capabilities: {add: [NET_RAW]}"), true},
		probe{pods, secured("appArmorProfile: {type: Unconfined}"), true},
		probe{pods, secured("seLinuxOptions: {type: container_t}"), false},
		probe{pods, secured("seLinuxOptions: {user: root}"), true},
		probe{configMaps, configMap("name: a", ""), false})
}

func TestRestrictedPodSecurityIsNoticedWhereAClusterRefuses(t *testing.T) {
	good := podWith("volumes: [{name: v, emptyDir: {}}], securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}",
		"securityContext: {allowPrivilegeEscalation: false, runAsUser: 7, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}")
	but := func(from, to string) probe { return probe{pods, strings.Replace(good, from, to, 1), true} }
	wantNoticeIfActedOn(t, apiserver.PodSecurity, enforcing("restricted"),
		but("emptyDir: {}", "nfs: {server: s, path: /}"), probe{pods, good, false},
		but("runAsNonRoot: true,", ""), but("seccompProfile: {type: RuntimeDefault}", ""), but("RuntimeDefault", "Unconfined"),
		but("allowPrivilegeEscalation: false,", ""), but("runAsUser: 7", "runAsUser: 0"), but("drop: [ALL],", ""), but("NET_BIND_SERVICE", "CHOWN"))
}

func TestALimitRangeIsNoticedWhereAClusterActs(t *testing.T) {
	sized := func(request, limit string) string {
		return podWith("", fmt.Sprintf("resources: {requests: {cpu: %s}, limits: {cpu: %s}}", request, limit))
	}
	wantNoticeIfActedOn(t, apiserver.LimitRanges, func(c *cluster) {
		c.create(core+"limitranges", object("v1", "LimitRange", "name: l", `spec: {limits: [
			{type: Container, min: {cpu: 100m}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 4}}, {type: Pod, max: {cpu: 1500m}}, {type: PersistentVolumeClaim, max: {storage: 2Gi}}]}`))
	},
		probe{pods, podWith("", ""), true}, probe{pods, sized("100m", "400m"), false}, probe{pods, sized("100m", "401m"), true},
		probe{pods, sized("99m", "100m"), true}, probe{pods, sized("1", "1500m"), false}, probe{pods, sized("1", "1501m"), true},
		probe{core + "persistentvolumeclaims", claimOf("2Gi"), false}, probe{core + "persistentvolumeclaims", claimOf("3Gi"), true})
}

// limitTo stores a quota with the status that its controller would give it.
func limitTo(c *cluster, name, scopes string, hard map[string]string) {
	var limits, used []string
	for resource, amount := range hard {
		limits, used = append(limits, resource+": '"+amount+"'"), append(used, resource+": '0'")
	}
	c.create(core+"resourcequotas", object("v1", "ResourceQuota", "name: "+name, fmt.Sprintf("spec: {hard: {%s}, scopes: [%s]}", strings.Join(limits, ", "), scopes)))
	c.merge(core+"resourcequotas/"+name+"/status", fmt.Sprintf("{status: {hard: {%s}, used: {%s}}}", strings.Join(limits, ", "), strings.Join(used, ", "))).is(200)
}

func TestAQuotaIsNoticedWhereAClusterRefuses(t *testing.T) {
	const half = "resources: {requests: {cpu: 500m}}"
	wantNoticeIfActedOn(t, apiserver.Quotas, func(c *cluster) {
		limitTo(c, "all", "", map[string]string{"requests.cpu": "1", "secrets": "0", "count/deployments.apps": "0", "requests.storage": "2Gi", "services.nodeports": "1"})
		limitTo(c, "brief", "Terminating", map[string]string{"pods": "0"})
	},
		probe{pods, podWith("activeDeadlineSeconds: 5", half), true}, probe{pods, podWith("", half), false}, probe{pods, podWith("", ""), true},
		probe{pods, podWith("initContainers: [{name: init, image: i, resources: {requests: {cpu: 1}}}]", half), false},
		probe{pods, podWith("initContainers: [{name: init, image: i, restartPolicy: Always, resources: {requests: {cpu: 1}}}]", half), true},
		probe{secrets, object("v1", "Secret", "name: s", ""), true}, probe{configMaps, configMap("name: a", ""), false},
		probe{deployments, deployment("name: d", ""), true},
		probe{core + "persistentvolumeclaims", claimOf("2Gi"), false}, probe{core + "persistentvolumeclaims", claimOf("3Gi"), true},
		probe{services, service("name: s", "type: NodePort, ports: [{port: 80}]"), false},
		probe{services, service("name: s", "type: NodePort, ports: [{name: a, port: 80}, {name: b, port: 81}]"), true})
}

func TestAQuotaCountsWhatIsStored(t *testing.T) {
	heard, c := noticing(t, apiserver.Options{Accept: []apiserver.Gap{apiserver.Validation}})
	limitTo(c, "q", "", map[string]string{"configmaps": "1"})
	c.create(configMaps, configMap("name: a", ""))
	c.post(configMaps, configMap("name: a", "")).is(409)
	c.merge(configMaps+"/a", "{data: {a: b}}").is(200)
	equal(t, "within the quota", heard.take(), nil)
	c.create(configMaps, configMap("name: b", ""))
	equal(t, "beyond it", heard.take(), []string{"Quotas!"})
}

func TestAPolicyIsNoticedWhereAClusterAppliesIt(t *testing.T) {
	wantNoticeIfActedOn(t, apiserver.AdmissionPolicies, func(c *cluster) {
		c.create(admissionAPI+"validatingadmissionpolicies", object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "name: $NS", `spec: {
			validations: [{expression: "false", reason: Forbidden}], matchConstraints: {
			objectSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]},
			excludeResourceRules: [{operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [spared]}],
			resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps, pods/status]},
				{operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [secrets]},
				{operations: ["*"], apiGroups: [apps], apiVersions: [v1], resources: ["*"], scope: Cluster},
				{operations: ["*"], apiGroups: [batch], apiVersions: ["*"], resources: ["*/*"]}]}}`))
		c.create(admissionAPI+"validatingadmissionpolicybindings", object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "name: $NS",
			"spec: {policyName: $NS, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}"))
	},
		probe{configMaps, configMap("name: a", ""), true}, probe{configMaps, configMap("name: spared", ""), false},
		probe{configMaps, configMap("name: a, labels: {exempt: a}", ""), false}, probe{namespaces + "/kube-public/configmaps", configMap("name: a", ""), false},
		probe{pods, podWith("", ""), false}, probe{secrets, object("v1", "Secret", "name: s", ""), false},
		probe{deployments, deployment("name: d", ""), false}, probe{jobs, job("name: j", ""), true})
}

func TestAWebhookIsNoticedOnceAndOnlyWhenItMatches(t *testing.T) {
	for name, test := range map[string]struct {
		options apiserver.Options
		more    string
		want    []string
	}{
		"plain":      {want: []string{"Webhooks!"}},
		"elsewhere":  {more: "namespaceSelector: {matchLabels: {team: a}}"},
		"conditions": {more: "matchConditions: [{name: c, expression: 'false'}]", want: []string{"Webhooks"}},
		"accepted":   {options: apiserver.Options{Accept: []apiserver.Gap{apiserver.Webhooks}}},
		"with Admit": {options: apiserver.Options{Admit: func(context.Context, apiserver.Change) error { return nil }}, want: []string{"Webhooks"}},
	} {
		t.Run(name, func(t *testing.T) {
			heard, c := noticing(t, test.options)
			c.create(validatingWebhooks, webhookOn("*", test.more))
			c.merge(validatingWebhooks+"/checks", "{metadata: {labels: {a: b}}}").is(200)
			c.get(configMaps).is(200)
			equal(t, "before a write", heard.take(), nil)
			c.create(configMaps, configMap("name: a", ""))
			c.create(configMaps, configMap("name: b", ""))
			equal(t, "after two", heard.take(), test.want)
		})
	}
}

func TestAWebhookIsNoticedForTheGarbageCollectorsDelete(t *testing.T) {
	heard, c := noticing(t, apiserver.Options{})
	c.create(configMaps, configMap("name: a, "+c.create(secrets, object("v1", "Secret", "name: s", "")).owner(), ""))
	c.create(validatingWebhooks, webhookOn("configmaps", ""))
	c.delete(secrets+"/s", "").is(200)
	equal(t, "notices", heard.take(), []string{"Webhooks!"})
}

func TestWhatNeedsAConversionWebhookIsRefused(t *testing.T) {
	g := newGadgets()
	definition := func(storeFirst bool) string {
		return strings.Replace(g.definition(crdVersion("v1", storeFirst, "a: {type: string}"), crdVersion("v2", !storeFirst, "b: {type: string}")), "scope:",
			"conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: hooks}}}}, scope:", 1)
	}
	heard, c := noticing(t, apiserver.Options{})
	c.create(crds, definition(true))
	c.create(g.path("v1"), g.object("v1", "name: g", "a: x"))
	c.get(g.path("v1")).is(200)
	equal(t, "in the stored version", heard.take(), nil)
	c.post(g.path("v2"), g.object("v2", "name: h", "b: x")).fails(500, "InternalError", "conversion webhook")
	c.get(g.path("v2")+"/g").fails(500, "InternalError", "between v2 and v1")
	equal(t, "in another", heard.take(), []string{"Conversion"})

	c.merge(g.crd(), definition(false)).is(200)
	c.create(g.path("v2"), g.object("v2", "name: h", "b: x"))
	c.get(g.path("v2") + "/h").is(200)
	c.get(g.path("v2")).fails(500, "InternalError", "between v2 and v1")

	_, c = noticing(t, apiserver.Options{Accept: []apiserver.Gap{apiserver.Conversion}})
	c.create(crds, definition(true))
	c.create(g.path("v2"), g.object("v2", "name: h", "b: x"))
}

func TestAFieldOfANewerReleaseIsDroppedWithANoticeOrKeptOnRequest(t *testing.T) {
	pod := podWith("volumes: [{name: model, image: {reference: 'weights:1'}}, {name: scratch, emptyDir: {mode: 448}}]", "")
	for _, accepted := range [][]apiserver.Gap{{apiserver.ServiceAccounts}, {apiserver.ServiceAccounts, apiserver.NewerFields}} {
		heard, c := noticing(t, apiserver.Options{Accept: accepted})
		c.create(pods, pod)
		stored, kept := fmt.Sprint(c.get(pods+"/p").is(200)), len(accepted) == 2
		equal(t, "the image volume is stored", strings.Contains(stored, "weights:1"), kept)
		equal(t, "notices", len(heard.take()), map[bool]int{false: 2}[kept])
	}
}

func TestTheOtherGapsAreNoticedOnce(t *testing.T) {
	get := func(path string) func(*cluster) { return func(c *cluster) { c.get(path).is(404) } }
	post := func(path, body string) func(*cluster) { return func(c *cluster) { c.create(path+"?dryRun=All", body) } }
	store := func(path, body string) func(*cluster) { return func(c *cluster) { c.create(path, body) } }
	for name, test := range map[string]struct {
		setUp, meet func(*cluster)
		want        string
	}{
		"a kind with few checks": {nil, post("/api/v1/nodes", object("v1", "Node", "name: a", "")), "Validation"},
		"a template":             {enforcing("restricted"), post(deployments, deployment("name: d", "")), "PodSecurity"},
		"an access review": {nil, post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
			object("authorization.k8s.io/v1", "SelfSubjectAccessReview", "", "spec: {resourceAttributes: {verb: get}}")), "Authorization"},
		"a token review": {nil, post("/apis/authentication.k8s.io/v1/tokenreviews", object("authentication.k8s.io/v1", "TokenReview", "", "spec: {token: t}")), "Authorization"},
		"impersonation": {nil, func(c *cluster) {
			req := c.request(http.MethodGet, secrets, "", "")
			req.Header.Set("Impersonate-User", "guest")
			c.send(req).is(200)
		}, "Authorization!"},
		"a missing ServiceAccount":   {nil, post(pods, podWith("serviceAccountName: app", "")), "ServiceAccounts"},
		"a Deployment's Pods":        {store(deployments, deployment("name: d", "")), func(c *cluster) { c.get(pods).is(200) }, "Workloads"},
		"a StatefulSet's Pod":        {store(statefulSets, statefulSet("name: s", "")), get(pods + "/s-0"), "Workloads"},
		"the default ServiceAccount": {nil, get(core + "serviceaccounts/default"), "Controllers"},
		"the kubelet":                {store(pods, podWith("nodeName: a", "")), func(c *cluster) { c.delete(pods+"/p", "").is(200) }, "Workloads"},
		"an aggregated role": {nil, post("/apis/rbac.authorization.k8s.io/v1/clusterroles",
			object("rbac.authorization.k8s.io/v1", "ClusterRole", "name: r", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}")), "Controllers"},
		"a log":         {nil, func(c *cluster) { c.get(pods+"/p/log").fails(404, "NotFound", "does not serve pods/log") }, "APIs"},
		"a beta API":    {nil, get("/apis/policy/v1beta1/poddisruptionbudgets"), "APIs"},
		"an APIService": {nil, get("/apis/apiregistration.k8s.io/v1/apiservices"), "APIs"},
		"a watch path":  {nil, get("/api/v1/watch/pods"), "APIs"},
	} {
		t.Run(name, func(t *testing.T) {
			heard, c := noticing(t, apiserver.Options{})
			if test.setUp != nil {
				test.setUp(c)
				heard.take()
			}
			test.meet(c)
			test.meet(c)
			equal(t, "notices", heard.take(), []string{test.want})
		})
	}
}

func TestWhatIsModelledCausesNoNotice(t *testing.T) {
	heard, c := noticing(t, apiserver.Options{})
	c.get(pods).is(200)
	c.create(deployments, deployment("name: d", ""))
	c.create(core+"serviceaccounts", object("v1", "ServiceAccount", "name: app", ""))
	c.create(pods, podWith("serviceAccountName: app", ""))
	c.get(pods).is(200)
	c.delete(pods+"/p", "").is(200)
	c.get(configMaps + "/absent").is(404)
	c.get("/apis/example.com/v1beta1/widgets").is(404)
	c.get("/apis/policy/v1beta1").is(404)
	equal(t, "notices", heard.take(), nil)
}

// The stand-ins write these, so a notice would tell a test of something that it never did.
func TestAControllerRevisionIsValidated(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const revisions = "/apis/apps/v1/namespaces/$NS/controllerrevisions"
		revision := func(fields string) string { return object("apps/v1", "ControllerRevision", "name: r", fields) }
		c.post(revisions, revision("revision: 1")).invalid("data")
		c.post(revisions, revision("revision: -1, data: {a: 1}")).invalid("revision")
		c.create(revisions, revision("revision: 1, data: {a: 1}"))
		c.merge(revisions+"/r", "{revision: 2}").is(200)
		c.merge(revisions+"/r", "{data: {a: 2}}").invalid("data")
	})
}
