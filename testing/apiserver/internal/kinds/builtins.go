package kinds

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Builtins returns the stable built-in kinds. All servers share them.
var Builtins = sync.OnceValue(func() []*Kind {
	const workload = Namespaced | Status | Generation
	var all []*Kind
	var apiVersion string
	add := func(name string, traits Trait, shortNames ...string) *Kind {
		k := newBuiltin(schema.FromAPIVersionAndKind(apiVersion, name), traits)
		k.ShortNames = shortNames
		all = append(all, k)
		return k
	}
	scalable := &ScalePaths{Spec: ".spec.replicas", Status: ".status.replicas", Selector: ".spec.selector"}

	apiVersion = "v1"
	add("ComponentStatus", 0, "cs")
	add("ConfigMap", Namespaced, "cm")
	add("Endpoints", Namespaced|CreateOnUpdate, "ep")
	events := add("Event", Namespaced|CreateOnUpdate, "ev")
	events.ValidName = AnyName
	events.Columns = []Column{column("Type", "string", ".type"), column("Reason", "string", ".reason"),
		column("Object", "string", ".involvedObject.name"), column("Message", "string", ".message")}
	add("LimitRange", Namespaced|CreateOnUpdate, "limits")
	namespaces := add("Namespace", Status, "ns")
	namespaces.ValidName, namespaces.Extra = apivalidation.NameIsDNSLabel, []string{"finalize"}
	namespaces.Columns = []Column{column("Status", "string", ".status.phase"), age()}
	add("Node", Status, "no")
	add("PersistentVolume", Status|ReturnsDeleted, "pv")
	add("PersistentVolumeClaim", Namespaced|Status|ReturnsDeleted, "pvc")
	pods := add("Pod", workload|ReturnsDeleted, "po")
	pods.Extra = []string{"binding", "ephemeralcontainers", "eviction", "resize"}
	pods.Columns = namespaces.Columns
	add("PodTemplate", Namespaced|Generation|ReturnsDeleted)
	add("ReplicationController", workload|OrphanByDefault, "rc").Scale = scalable
	add("ResourceQuota", Namespaced|Status|ReturnsDeleted, "quota")
	add("Secret", Namespaced)
	add("Service", Namespaced|Status|CreateOnUpdate|ReturnsDeleted, "svc").ValidName = apivalidation.NameIsDNS1035Label
	add("ServiceAccount", Namespaced|ReturnsDeleted, "sa").Extra = []string{"token"}

	apiVersion = "apps/v1"
	add("ControllerRevision", Namespaced)
	add("DaemonSet", workload, "ds")
	deployments, replicaSets, statefulSets := add("Deployment", workload, "deploy"), add("ReplicaSet", workload, "rs"), add("StatefulSet", workload, "sts")
	statefulSets.ValidName = apivalidation.NameIsDNSLabel
	for _, k := range []*Kind{deployments, replicaSets, statefulSets} {
		k.Scale = scalable
		k.Columns = []Column{column("Desired", "integer", ".spec.replicas"), column("Ready", "integer", ".status.readyReplicas"), age()}
	}

	apiVersion = "events.k8s.io/v1"
	link(events, events, add("Event", Namespaced|CreateOnUpdate, "ev"))

	apiVersion = "authentication.k8s.io/v1"
	add("SelfSubjectReview", Review)
	add("TokenReview", Review)

	apiVersion = "authorization.k8s.io/v1"
	add("LocalSubjectAccessReview", Namespaced|Review)
	add("SelfSubjectAccessReview", Review)
	add("SelfSubjectRulesReview", Review)
	add("SubjectAccessReview", Review)

	apiVersion = "autoscaling/v2"
	autoscalers := add("HorizontalPodAutoscaler", Namespaced|Status, "hpa")
	apiVersion = "autoscaling/v1"
	link(autoscalers, autoscalers, add("HorizontalPodAutoscaler", Namespaced|Status, "hpa"))

	apiVersion = "batch/v1"
	add("CronJob", workload, "cj")
	add("Job", workload|OrphanByDefault)

	apiVersion = "certificates.k8s.io/v1"
	requests := add("CertificateSigningRequest", Status, "csr")
	requests.ValidName, requests.Extra = AnyName, []string{"approval"}
	add("ClusterTrustBundle", 0).ValidName = AnyName
	add("PodCertificateRequest", Namespaced|Status)

	apiVersion = "networking.k8s.io/v1"
	add("IPAddress", 0, "ip").ValidName = AnyName
	add("Ingress", workload, "ing")
	add("IngressClass", Generation)
	add("NetworkPolicy", Namespaced|Generation, "netpol")
	add("ServiceCIDR", Status)

	apiVersion = "policy/v1"
	add("PodDisruptionBudget", workload|VersionRequired, "pdb").ValidName = AnyName

	apiVersion = "rbac.authorization.k8s.io/v1"
	add("ClusterRole", CreateOnUpdate).ValidName = AnyName
	add("ClusterRoleBinding", CreateOnUpdate).ValidName = AnyName
	add("Role", Namespaced|CreateOnUpdate).ValidName = AnyName
	add("RoleBinding", Namespaced|CreateOnUpdate).ValidName = AnyName

	apiVersion = "storage.k8s.io/v1"
	add("CSIDriver", ReturnsDeleted|VersionRequired)
	add("CSINode", Status|ReturnsDeleted|VersionRequired)
	add("CSIStorageCapacity", Namespaced|VersionRequired)
	add("StorageClass", ReturnsDeleted, "sc")
	add("VolumeAttachment", Status|ReturnsDeleted|VersionRequired)
	add("VolumeAttributesClass", ReturnsDeleted, "vac")

	apiVersion = "admissionregistration.k8s.io/v1"
	add("MutatingAdmissionPolicy", Generation|VersionRequired)
	add("MutatingAdmissionPolicyBinding", Generation|VersionRequired)
	add("MutatingWebhookConfiguration", Generation|VersionRequired)
	add("ValidatingAdmissionPolicy", Status|Generation|VersionRequired)
	add("ValidatingAdmissionPolicyBinding", Generation|VersionRequired)
	add("ValidatingWebhookConfiguration", Generation|VersionRequired)

	apiVersion = "scheduling.k8s.io/v1"
	add("PriorityClass", Generation, "pc")

	apiVersion = "coordination.k8s.io/v1"
	add("Lease", Namespaced|CreateOnUpdate|VersionRequired).Columns = []Column{column("Holder", "string", ".spec.holderIdentity"), age()}

	apiVersion = "node.k8s.io/v1"
	add("RuntimeClass", CreateOnUpdate|VersionRequired)

	apiVersion = "discovery.k8s.io/v1"
	add("EndpointSlice", Namespaced|Generation)

	apiVersion = "resource.k8s.io/v1"
	add("DeviceClass", Generation|ReturnsDeleted)
	add("DeviceTaintRule", Status|Generation|ReturnsDeleted)
	add("ResourceClaim", Namespaced|Status|ReturnsDeleted)
	add("ResourceClaimTemplate", Namespaced|ReturnsDeleted)
	add("ResourceSlice", Generation|ReturnsDeleted)

	apiVersion = "flowcontrol.apiserver.k8s.io/v1"
	add("FlowSchema", Status|Generation)
	add("PriorityLevelConfiguration", Status|Generation)

	apiVersion = "storagemigration.k8s.io/v1"
	add("StorageVersionMigration", Status|VersionRequired)

	apiVersion = "apiextensions.k8s.io/v1"
	definitions := add("CustomResourceDefinition", Status|Generation|VersionRequired, "crd", "crds")
	// They stay untyped even if the program has added their type to client-go's scheme, as envtest does.
	definitions.goType, definitions.schema = nil, structural.ForType(nil)

	for _, k := range all {
		switch {
		case k.Scale != nil || k.Group == "batch" || k.Group == "autoscaling" || slices.Contains([]string{"Pod", "Service", "DaemonSet"}, k.Kind):
			k.Categories = []string{"all"}
		case k.Group == "admissionregistration.k8s.io" || k.Group == Definitions().Group:
			k.Categories = []string{"api-extensions"}
		}
	}
	return all
})

// Scale returns the kind that every scale subresource uses.
var Scale = sync.OnceValue(func() *Kind {
	return newBuiltin(schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"}, Namespaced)
})

var subresourceBodies = sync.OnceValue(func() map[string]*Kind {
	return map[string]*Kind{
		"scale":    Scale(),
		"binding":  newBuiltin(schema.FromAPIVersionAndKind("v1", "Binding"), Review),
		"eviction": newBuiltin(schema.FromAPIVersionAndKind("policy/v1", "Eviction"), Review),
		"token":    newBuiltin(schema.FromAPIVersionAndKind("authentication.k8s.io/v1", "TokenRequest"), Review),
	}
})

// Body returns the kind of what is sent to a subresource, and read from it.
func (k *Kind) Body(subresource string) *Kind {
	if body := subresourceBodies()[subresource]; body != nil {
		return body
	}
	return k
}

// newKind returns a kind with the names that convention gives it.
func newKind(gvk schema.GroupVersionKind, traits Trait) *Kind {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	k := &Kind{
		GroupVersionKind: gvk, Plural: plural.Resource, Singular: singular.Resource, ListKind: gvk.Kind + "List",
		Traits: traits, ValidName: apivalidation.NameIsDNSSubdomain, Columns: []Column{age()},
	}
	link(k, k)
	return k
}

func newBuiltin(gvk schema.GroupVersionKind, traits Trait) *Kind {
	k := newKind(gvk, traits)
	k.goType = scheme.Scheme.AllKnownTypes()[gvk]
	return k
}

// AnyName allows every name that fits in a URL.
func AnyName(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

func column(name, typ, path string) Column {
	return Column{TableColumnDefinition: metav1.TableColumnDefinition{Name: name, Type: typ}, JSONPath: path}
}

func age() Column { return column("Age", "date", ".metadata.creationTimestamp") }
