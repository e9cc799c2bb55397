package builtin

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// volumes returns those that are valid, by name. Only they can be mounted.
func (p place) volumes(list []corev1.Volume, podName string) map[string]*corev1.Volume {
	valid := make(map[string]*corev1.Volume, len(list))
	each(p, list, func(p place, v *corev1.Volume) {
		if p.passes(func() {
			p.volumeSource(v, podName)
			p.at("name").required(dnsLabel, v.Name)
			if valid[v.Name] != nil {
				p.add(field.Duplicate(p.path.Child("name"), v.Name))
			}
		}) {
			valid[v.Name] = v
		}
		if claim := v.PersistentVolumeClaim; claim != nil && podName != "" {
			p.at("persistentVolumeClaim", "claimName").invalid(slices.ContainsFunc(list, func(other corev1.Volume) bool {
				return other.Ephemeral != nil && podName+"-"+other.Name == claim.ClaimName
			}), claim.ClaimName, "is the claim of an ephemeral volume")
		}
	})
	return valid
}

// volumeSource takes the arms in the real server's order, which decides the one that is blamed.
func (p place) volumeSource(v *corev1.Volume, podName string) {
	u := union{place: p, detail: "may not specify more than 1 volume type"}
	if s := v.EmptyDir; u.arm("emptyDir", s != nil) {
		p.at("emptyDir", "sizeLimit").forbidden(s.SizeLimit != nil && s.SizeLimit.Sign() < 0, "must not be negative")
	}
	if s := v.HostPath; u.arm("hostPath", s != nil) && p.at("hostPath").needs("path", s.Path) {
		p.at("hostPath", "path").is(noBacksteps, s.Path)
		oneOfIfSet(p.at("hostPath", "type"), s.Type, "", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket")
	}
	u.cloudDisks(&v.VolumeSource)
	if s := v.Secret; u.arm("secret", s != nil) {
		p.at("secret").needs("secretName", s.SecretName)
		p.at("secret").keyFiles(s.DefaultMode, s.Items)
	}
	u.networkShares(v)
	if s := v.PersistentVolumeClaim; u.arm("persistentVolumeClaim", s != nil) {
		p.at("persistentVolumeClaim").needs("claimName", s.ClaimName)
	}
	u.storageClusters(&v.VolumeSource)
	if s := v.DownwardAPI; u.arm("downwarAPI", s != nil) {
		p.at("downwardAPI", "defaultMode").fileMode(s.DefaultMode)
		p.at("downwardAPI").downwardFiles(s.Items)
	}
	u.hostDrivers(&v.VolumeSource)
	if s := v.ConfigMap; u.arm("configMap", s != nil) {
		p.at("configMap").needs("name", s.Name)
		p.at("configMap").keyFiles(s.DefaultMode, s.Items)
	}
	u.vendorDisks(&v.VolumeSource)
	if s := v.Projected; u.arm("projected", s != nil) {
		p.at("projected").projected(s)
	}
	u.scaleIO(v.ScaleIO)
	if s := v.CSI; u.arm("csi", s != nil) {
		p := p.at("csi")
		p.needs("driver", s.Driver)
		p.at("driver").tooLong(len(s.Driver), 63)
		p.at("driver").is(dnsName, strings.ToLower(s.Driver))
		if ref := s.NodePublishSecretRef; ref != nil && p.at("nodePublishSecretRef").needs("name", ref.Name) {
			p.at("name").is(dnsName, ref.Name)
		}
	}
	if s := v.Ephemeral; u.arm("ephemeral", s != nil) {
		if at := p.at("ephemeral", "volumeClaimTemplate"); !at.missing(s.VolumeClaimTemplate == nil, "") {
			at.claimTemplate(s.VolumeClaimTemplate)
		}
		if podName != "" && v.Name != "" {
			p.at("name").is(dnsName, podName+"-"+v.Name)
		}
	}
	u.arm("image", v.Image != nil) // It gets this far only where newer fields are kept.
	p.missing(!u.chosen, "must specify a volume type")
}

func (p place) fileMode(mode *int32) { within(p, mode, 0, 0o777) }

func (p place) keyFiles(mode *int32, items []corev1.KeyToPath) {
	p.at("defaultMode").fileMode(mode)
	each(p.at("items"), items, func(p place, item *corev1.KeyToPath) {
		p.needs("key", item.Key)
		p.at("path").required(projectedPath, item.Path)
		p.at("mode").fileMode(item.Mode)
	})
}

func (p place) downwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		p.at("path").required(projectedPath, file.Path)
		p.at("mode").fileMode(file.Mode)
		if file.FieldRef != nil {
			p.at("fieldRef").fieldRef(file.FieldRef, "metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid")
			p.invalid(file.ResourceFieldRef != nil, "resource", "fieldRef and resourceFieldRef can not be specified simultaneously")
		} else if !p.missing(file.ResourceFieldRef == nil, "one of fieldRef and resourceFieldRef is required") {
			p.at("resourceFieldRef").resourceFieldRef(file.ResourceFieldRef, true)
		}
	}
}

func (p place) projected(v *corev1.ProjectedVolumeSource) {
	p.at("defaultMode").fileMode(v.DefaultMode)
	paths := sets.New[string]()
	use := func(path string) {
		p.invalid(path != "" && paths.Has(path), path, "conflicting duplicate paths")
		paths.Insert(path)
	}
	keys := func(p place, name string, items []corev1.KeyToPath) {
		p.needs("name", name)
		p.keyFiles(nil, items)
		for _, item := range items {
			use(item.Path)
		}
	}
	each(p.at("sources"), v.Sources, func(at place, s *corev1.VolumeProjection) {
		if s.Secret != nil {
			keys(at.at("secret"), s.Secret.Name, s.Secret.Items)
		}
		if s.ConfigMap != nil {
			keys(at.at("configMap"), s.ConfigMap.Name, s.ConfigMap.Items)
		}
		if s.DownwardAPI != nil {
			at.at("downwardAPI").downwardFiles(s.DownwardAPI.Items)
			for _, file := range s.DownwardAPI.Items {
				use(file.Path)
			}
		}
		if token := s.ServiceAccountToken; token != nil {
			within(at.at("serviceAccountToken", "expirationSeconds"), token.ExpirationSeconds, 600, 1<<32)
			p.at("path").required(projectedPath, token.Path)
		}
		at.forbidden(count(s.Secret != nil, s.ConfigMap != nil, s.DownwardAPI != nil, s.ServiceAccountToken != nil) > 1,
			"may not specify more than 1 volume type per source")
	})
}

func (p place) claimTemplate(t *corev1.PersistentVolumeClaimTemplate) {
	p.at("metadata", "labels").labels(t.Labels)
	p.at("metadata", "annotations").annotations(t.Annotations)
	for f, value := range reflect.ValueOf(t.ObjectMeta).Fields() {
		if f.Name != "Labels" && f.Name != "Annotations" && !value.IsZero() {
			p.at("metadata", strings.ToLower(f.Name[:1])+f.Name[1:]).forbidden(true, "cannot be set")
		}
	}
	p.at("spec").claimSpec(&t.Spec)
}
