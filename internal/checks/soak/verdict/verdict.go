// Package verdict judges what a soak has seen. Each check returns one line of
// evidence for each thing that is wrong, and nothing if all is well.
package verdict

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

// Finalizer is that of the Foo controller.
const Finalizer = "foos.samplecontroller.example.com/finalizer"

// Cluster is what the server holds.
type Cluster struct {
	Foos        []v1alpha1.Foo
	Deployments []appsv1.Deployment
}

// Unconverged names the Foos that the controller still has work on.
func (c Cluster) Unconverged() (problems []string) {
	for _, foo := range c.Foos {
		if problem := c.unconverged(&foo); problem != "" {
			problems = append(problems, fmt.Sprintf("Foo %s (%s) %s", foo.Name, foo.UID, problem))
		}
	}
	return problems
}

func (c Cluster) unconverged(foo *v1alpha1.Foo) string {
	i := slices.IndexFunc(c.Deployments, func(d appsv1.Deployment) bool { return d.Name == foo.Spec.DeploymentName })
	switch {
	case foo.DeletionTimestamp != nil:
		return fmt.Sprintf("is still being deleted, with the finalizers %v", foo.Finalizers)
	case !slices.Equal(foo.Finalizers, []string{Finalizer}):
		return fmt.Sprintf("has the finalizers %v", foo.Finalizers)
	case i < 0:
		return "has no Deployment " + foo.Spec.DeploymentName
	}
	d, want, status := &c.Deployments[i], ptr.Deref(foo.Spec.Replicas, 1), foo.Status
	switch containers := d.Spec.Template.Spec.Containers; {
	case !metav1.IsControlledBy(d, foo):
		return "does not control Deployment " + d.Name
	case ptr.Deref(d.Spec.Replicas, 1) != want:
		return fmt.Sprintf("asks for %d replicas, and Deployment %s has %d", want, d.Name, ptr.Deref(d.Spec.Replicas, 1))
	case len(containers) != 1 || containers[0].Image != "nginx:latest" || d.Labels["app"] != "nginx":
		return fmt.Sprintf("has not had the image and the labels of Deployment %s repaired", d.Name)
	case status.ObservedGeneration != foo.Generation:
		return fmt.Sprintf("has generation %d, and a status for %d", foo.Generation, status.ObservedGeneration)
	case status.AvailableReplicas != want:
		return fmt.Sprintf("reports %d of %d replicas, and Deployment %s %d", status.AvailableReplicas, want, d.Name, d.Status.AvailableReplicas)
	case !meta.IsStatusConditionTrue(status.Conditions, "Ready"):
		return fmt.Sprintf("is not Ready: %v", meta.FindStatusCondition(status.Conditions, "Ready"))
	}
	return ""
}

// IsGarbage reports whether a cluster would delete d: it has owners, and each is a Foo that is gone.
func (c Cluster) IsGarbage(d *appsv1.Deployment) bool {
	return len(d.OwnerReferences) > 0 && !slices.ContainsFunc(d.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.APIVersion != v1alpha1.GroupVersion.String() || owner.Kind != "Foo" ||
			slices.ContainsFunc(c.Foos, func(foo v1alpha1.Foo) bool { return foo.Name == owner.Name && foo.UID == owner.UID })
	})
}

// Orphans names the Deployments that no Foo both asks for and controls.
func (c Cluster) Orphans() (problems []string) {
	for _, d := range c.Deployments {
		i := slices.IndexFunc(c.Foos, func(foo v1alpha1.Foo) bool { return metav1.IsControlledBy(&d, &foo) })
		if i < 0 {
			problems = append(problems, fmt.Sprintf("Deployment %s has no living owner: its controller is %v", d.Name, metav1.GetControllerOf(&d)))
		} else if foo := c.Foos[i]; foo.Spec.DeploymentName != d.Name {
			problems = append(problems, fmt.Sprintf("Deployment %s is left over: Foo %s asks for %s", d.Name, foo.Name, foo.Spec.DeploymentName))
		}
	}
	return problems
}

// Cleanups names the Foos that are gone without the cleanup that was owed them,
// and those that had one although no one deleted them. owed gives names by UID.
// It also counts the Foos that are rightly gone.
func (c Cluster) Cleanups(owed map[types.UID]string, cleaned map[types.UID]bool) (proven int, problems []string) {
	gone := maps.Clone(owed)
	for _, foo := range c.Foos {
		delete(gone, foo.UID)
		if cleaned[foo.UID] && foo.DeletionTimestamp == nil {
			problems = append(problems, fmt.Sprintf("Foo %s (%s) was cleaned up, and never deleted", foo.Name, foo.UID))
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		if cleaned[uid] {
			proven++
		} else {
			problems = append(problems, fmt.Sprintf("Foo %s (%s) is gone, and no replica cleaned it up", gone[uid], uid))
		}
	}
	return proven, problems
}

// Count is how often something happened.
type Count struct {
	What  string
	Times int
}

// Missing names what never happened, and so was not put to the test.
func Missing(counts []Count) (problems []string) {
	for _, c := range counts {
		if c.Times == 0 {
			problems = append(problems, "the run had no "+c.What)
		}
	}
	return problems
}
