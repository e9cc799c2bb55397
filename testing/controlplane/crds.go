package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// crd is what is needed of a stored CustomResourceDefinition.
type crd struct {
	Spec struct {
		Group    string
		Names    struct{ Plural string }
		Versions []struct {
			Name   string
			Served bool
		}
	}
	Status struct{ Conditions []metav1.Condition }
}

// InstallCRDs creates or updates the CustomResourceDefinitions in the given YAML
// or JSON files and folders, and returns when each is served and can be
// discovered. It ignores other objects, but fails if it finds only those, or an
// empty file. It does not enter subfolders.
func (cp *ControlPlane) InstallCRDs(ctx context.Context, paths ...string) error {
	crds, err := manifest.ReadCRDs(paths...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	return cp.installCRDs(ctx, crds)
}

func (cp *ControlPlane) installCRDs(ctx context.Context, crds []manifest.Document) error {
	// All are sent before any is awaited, so that the server works on them together.
	for _, step := range []func(context.Context, manifest.Document) error{cp.applyCRD, cp.awaitCRD} {
		for _, d := range crds {
			if err := step(ctx, d); err != nil {
				return fmt.Errorf("%s: install CRD %s: %w", d.Source, d.Object.GetName(), err)
			}
		}
	}
	return nil
}

func crdPath(d manifest.Document) string {
	return "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + url.PathEscape(d.Object.GetName())
}

func (cp *ControlPlane) applyCRD(ctx context.Context, d manifest.Document) error {
	// The server would refuse these in a file that was exported from a cluster.
	d.Object.SetResourceVersion("")
	d.Object.SetUID("")
	d.Object.SetManagedFields(nil)
	return cp.apply(ctx, crdPath(d), d.Object)
}

func (cp *ControlPlane) awaitCRD(ctx context.Context, d manifest.Document) error {
	var stored crd
	var refused error
	err := poll(ctx, func(ctx context.Context) error {
		stored = crd{}
		if err := cp.get(ctx, crdPath(d), &stored); err != nil {
			return err
		}
		conditions := stored.Status.Conditions
		if c := meta.FindStatusCondition(conditions, "NamesAccepted"); c != nil && c.Status == metav1.ConditionFalse {
			refused = fmt.Errorf("its names were refused: %s", c.Message)
			return nil
		}
		return cp.backdate(ctx, crdPath(d), conditions)
	})
	if err := errors.Join(err, refused); err != nil {
		return err
	}
	for _, version := range stored.Spec.Versions {
		if !version.Served {
			continue
		}
		resource := schema.GroupVersionResource{Group: stored.Spec.Group, Version: version.Name, Resource: stored.Spec.Names.Plural}
		if err := poll(ctx, func(ctx context.Context) error { return cp.checkServed(ctx, resource) }); err != nil {
			return err
		}
	}
	return nil
}

// backdate makes an established CRD look a minute old. For a CRD's first five
// seconds the server holds each create for two, to let other replicas catch up,
// and here there are none.
func (cp *ControlPlane) backdate(ctx context.Context, path string, conditions []metav1.Condition) error {
	i := slices.IndexFunc(conditions, func(c metav1.Condition) bool {
		return c.Type == "Established" && c.Status == metav1.ConditionTrue
	})
	if i < 0 {
		return errors.New("it is not established")
	}
	condition := fmt.Sprintf("/status/conditions/%d", i)
	patch := []map[string]any{
		{"op": "test", "path": condition + "/type", "value": "Established"},
		{"op": "add", "path": condition + "/lastTransitionTime", "value": metav1.NewTime(time.Now().Add(-time.Minute))},
	}
	return cp.send(ctx, call{method: http.MethodPatch, url: cp.apiURL() + path + "/status", contentType: string(types.JSONPatchType), body: patch}, nil)
}

// checkServed looks at a resource in each way that a client might.
func (cp *ControlPlane) checkServed(ctx context.Context, r schema.GroupVersionResource) error {
	path := "/apis/" + r.GroupVersion().String()
	// This list is refused, as watches are, until the server's cache is filled.
	if err := cp.get(ctx, path+"/"+r.Resource+"?resourceVersion=0", nil); err != nil {
		return err
	}
	var listed metav1.APIResourceList
	if err := cp.get(ctx, path, &listed); err != nil {
		return err
	}
	if !slices.ContainsFunc(listed.APIResources, func(a metav1.APIResource) bool { return a.Name == r.Resource }) {
		return fmt.Errorf("%s does not list it", path)
	}
	var all discoveryv2.APIGroupDiscoveryList
	const aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
	if err := cp.send(ctx, call{method: http.MethodGet, url: cp.apiURL() + "/apis", accept: aggregated}, &all); err != nil {
		return err
	}
	// A server before 1.30 answers in the older form.
	if all.Kind == "APIGroupDiscoveryList" && !lists(all, r) {
		return errors.New("/apis does not list it")
	}
	return nil
}

func lists(all discoveryv2.APIGroupDiscoveryList, r schema.GroupVersionResource) bool {
	for _, group := range all.Items {
		for _, version := range group.Versions {
			for _, resource := range version.Resources {
				if group.Name == r.Group && version.Version == r.Version && resource.Resource == r.Resource {
					return true
				}
			}
		}
	}
	return false
}
