package apply

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// rules is what the server's Go code does to a built-in kind, and no schema tells: which
// fields it derives from others, and which it keeps when an update leaves them out.
type rules interface {
	// prepare edits what an apply names.
	prepare(d *fieldset.Desired)
	// settle corrects a merged object, or returns why it cannot become what is named.
	settle(in mergeInput, merged *fieldset.Merged) *field.Error
	// contradictable reports whether settle can have work even if all that is named is stored.
	contradictable() bool
}

type mergeInput struct {
	fieldset.Desired
	stored fieldset.Stored
}

func (a Applier) rules() rules {
	switch kind := a.kind.Resource.GVK; kind.Group + "/" + kind.Kind {
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "/ReplicationController":
		return workload{podSpec: []string{"spec", "template", "spec"}}
	case "batch/Job":
		return batchJob{workload{podSpec: []string{"spec", "template", "spec"}}}
	case "batch/CronJob":
		return workload{podSpec: []string{"spec", "jobTemplate", "spec", "template", "spec"}}
	case "/PodTemplate":
		return workload{podSpec: []string{"template", "spec"}}
	case "/Pod":
		return workload{podSpec: []string{"spec"}}
	case "/Service":
		return service{filledLists{"clusterIPs", "ipFamilies"}}
	case "networking.k8s.io/NetworkPolicy":
		return networkPolicy{}
	case "rbac.authorization.k8s.io/ClusterRole":
		return clusterRole{}
	case "autoscaling/HorizontalPodAutoscaler":
		return autoscaler{}
	case "/LimitRange":
		return limitRange{}
	case "certificates.k8s.io/CertificateSigningRequest":
		return signingRequest{}
	case "/Secret":
		return secret{}
	case "/PersistentVolumeClaim":
		return claim{}
	case "/Namespace":
		return namespace{}
	}
	return filledLists{}
}

// filledLists are the lists in a kind's spec that the server fills if they are empty. Naming
// one empty asks for that, and so is the same as leaving it out.
type filledLists []string

func (names filledLists) prepare(d *fieldset.Desired) {
	body := d.Body
	spec := section(body, "spec")
	for _, name := range names {
		if _, named := spec[name]; named && fieldset.IsEmpty(spec[name]) {
			if delete(spec, name); len(spec) == 0 {
				delete(body, "spec")
			}
		}
	}
}

func (filledLists) settle(mergeInput, *fieldset.Merged) *field.Error { return nil }
func (filledLists) contradictable() bool                             { return false }

// section returns the object at a path, or nil.
func section(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

func text(fields map[string]any, name string) string {
	value, _ := fields[name].(string)
	return value
}
