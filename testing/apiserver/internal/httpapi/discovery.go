package httpapi

import (
	"net/http"
	"runtime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// describe serves the discovery, OpenAPI, version and health paths.
func (a *API) describe(req *http.Request, path []string) (*http.Response, error) {
	served := a.Registry.Kinds.All()
	switch whole := strings.Join(path, "/"); {
	case whole == "version":
		// The release whose behavior the contract tests compare with.
		return respondJSON(http.StatusOK, version.Info{
			Major: "1", Minor: "34", GitVersion: "v1.34.0+evenkeel",
			GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		})
	case whole == "healthz" || whole == "livez" || whole == "readyz":
		return respond(http.StatusOK, "text/plain; charset=utf-8", []byte("ok")), nil
	case path[0] == "openapi":
		return openAPI(req, served, strings.Join(path[1:], "/"))
	case (whole == "api" || whole == "apis") && wantsAggregated(req):
		return aggregated(served, whole == "api")
	case whole == "api":
		return respondJSON(http.StatusOK, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case whole == "apis":
		return respondJSON(http.StatusOK, metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}, Groups: groups(served)[1:]})
	case path[0] == "apis" && len(path) == 2:
		for _, group := range groups(served)[1:] {
			if group.Name == path[1] {
				group.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroup"}
				return respondJSON(http.StatusOK, group)
			}
		}
	default:
		if found := under(served, whole); len(found) > 0 {
			return respondJSON(http.StatusOK, resources(found))
		}
	}
	return nil, noSuchPath()
}

// prefix returns the path of a group version, with no slash at either end.
func prefix(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

// under returns the kinds of the group version at a path.
func under(served []*kinds.Kind, path string) (found []*kinds.Kind) {
	for _, k := range served {
		if prefix(k.GroupVersion()) == path {
			found = append(found, k)
		}
	}
	return found
}

// groups returns all groups, the core group first, each with its best version first.
func groups(served []*kinds.Kind) (all []metav1.APIGroup) {
	for _, k := range served {
		i := slices.IndexFunc(all, func(g metav1.APIGroup) bool { return g.Name == k.Group })
		if i < 0 {
			i, all = len(all), append(all, metav1.APIGroup{Name: k.Group})
		}
		group, v := &all[i], metav1.GroupVersionForDiscovery{GroupVersion: k.GroupVersion().String(), Version: k.Version}
		if !slices.Contains(group.Versions, v) {
			group.Versions = append(group.Versions, v)
			slices.SortFunc(group.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
				return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
			})
			group.PreferredVersion = group.Versions[0]
		}
	}
	return all
}

func resources(found []*kinds.Kind) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: found[0].GroupVersion().String()}
	for _, k := range found {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.Plural, SingularName: k.Singular, Namespaced: k.Is(kinds.Namespaced), Kind: k.Kind,
			Verbs: verbs(k, ""), ShortNames: k.ShortNames, Categories: k.Categories,
		})
		for _, name := range k.Subresources() {
			body := k.Body(name)
			sub := metav1.APIResource{Name: k.Plural + "/" + name, Namespaced: k.Is(kinds.Namespaced), Kind: body.Kind, Verbs: verbs(k, name)}
			if body.GroupVersion() != k.GroupVersion() {
				sub.Group, sub.Version = body.Group, body.Version
			}
			list.APIResources = append(list.APIResources, sub)
		}
	}
	return list
}
