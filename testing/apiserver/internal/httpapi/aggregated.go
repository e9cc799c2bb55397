package httpapi

import (
	"net/http"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

func wantsAggregated(req *http.Request) bool {
	return slices.ContainsFunc(acceptable(req.Header.Get("Accept")), func(c clause) bool {
		return c.mediaType == runtime.ContentTypeJSON && c.params["as"] == "APIGroupDiscoveryList" && c.params["v"] == "v2"
	})
}

// aggregated describes the core group, or all others, in one response.
func aggregated(served []*kinds.Kind, core bool) (*http.Response, error) {
	list := apidiscoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: "apidiscovery.k8s.io/v2", Kind: "APIGroupDiscoveryList"}}
	for _, group := range groups(served) {
		if core != (group.Name == "") {
			continue
		}
		item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: group.Name}}
		for _, v := range group.Versions {
			version := apidiscoveryv2.APIVersionDiscovery{Version: v.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
			for _, k := range served {
				if k.Group == group.Name && k.Version == v.Version {
					version.Resources = append(version.Resources, discover(k))
				}
			}
			item.Versions = append(item.Versions, version)
		}
		list.Items = append(list.Items, item)
	}
	resp, err := respondJSON(http.StatusOK, list)
	if err == nil {
		resp.Header.Set("Content-Type", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
	}
	return resp, err
}

func discover(k *kinds.Kind) apidiscoveryv2.APIResourceDiscovery {
	resource := apidiscoveryv2.APIResourceDiscovery{
		Resource: k.Plural, SingularResource: k.Singular, ResponseKind: new(metav1.GroupVersionKind(k.GroupVersionKind)),
		Scope: apidiscoveryv2.ScopeCluster, Verbs: verbs(k, ""), ShortNames: k.ShortNames, Categories: k.Categories,
	}
	if k.Is(kinds.Namespaced) {
		resource.Scope = apidiscoveryv2.ScopeNamespace
	}
	for _, name := range k.Subresources() {
		resource.Subresources = append(resource.Subresources, apidiscoveryv2.APISubresourceDiscovery{
			Subresource: name, ResponseKind: new(metav1.GroupVersionKind(k.Body(name).GroupVersionKind)), Verbs: verbs(k, name),
		})
	}
	return resource
}
