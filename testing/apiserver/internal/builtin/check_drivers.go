package builtin

import (
	"net"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// These are the volume sources that belong to one storage product. Each function
// takes a run of them that are neighbours in the order of volumeSource.

func (u *union) cloudDisks(v *corev1.VolumeSource) {
	if s := v.GitRepo; u.arm("gitRepo", s != nil) {
		u.at("gitRepo").needs("repository", s.Repository)
		u.at("gitRepo", "directory").is(relativePath, s.Directory)
	}
	if s := v.GCEPersistentDisk; u.arm("gcePersistentDisk", s != nil) {
		u.at("persistentDisk").needs("pdName", s.PDName)
		within(u.at("persistentDisk", "partition"), &s.Partition, 0, 255)
	}
	if s := v.AWSElasticBlockStore; u.arm("awsElasticBlockStore", s != nil) {
		u.at("awsElasticBlockStore").needs("volumeID", s.VolumeID)
		within(u.at("awsElasticBlockStore", "partition"), &s.Partition, 0, 255)
	}
}

var iscsiNames = regexp.MustCompile(`^(iqn\.\d{4}-\d\d\.[[:alnum:].-]+:[^,;*&$|\s]+|eui.[[:alnum:]]{16}|naa.[[:alnum:]]{32})$`)

func iscsiName(name string) []string {
	return unless(iscsiNames.MatchString(name), "must be an iqn, eui or naa name")
}

func (u *union) networkShares(v *corev1.Volume) {
	if s := v.NFS; u.arm("nfs", s != nil) {
		u.at("nfs").needs("server", s.Server)
		u.at("nfs").needs("path", s.Path)
		u.at("nfs", "path").invalid(!strings.HasPrefix(s.Path, "/"), s.Path, "must be an absolute path")
	}
	if s := v.ISCSI; u.arm("iscsi", s != nil) {
		p := u.at("iscsi")
		p.needs("targetPortal", s.TargetPortal)
		p.at("iqn").required(iscsiName, s.IQN)
		within(p.at("lun"), &s.Lun, 0, 255)
		p.at("secretRef").missing((s.DiscoveryCHAPAuth || s.SessionCHAPAuth) && s.SecretRef == nil, "")
		p.at("initiatorname").ifSet(iscsiName, s.InitiatorName)
		u.at("name").invalid(s.InitiatorName != nil && len(v.Name)+len(s.TargetPortal) > 63, v.Name, "is too long together with iscsi.targetPortal")
	}
	if s := v.Glusterfs; u.arm("glusterfs", s != nil) {
		u.at("glusterfs").needs("endpoints", s.EndpointsName)
		u.at("glusterfs").needs("path", s.Path)
	}
	if s := v.Flocker; u.arm("flocker", s != nil) {
		p := u.at("flocker")
		p.missing(s.DatasetName == "" && s.DatasetUUID == "", "one of datasetName and datasetUUID is required")
		p.invalid(s.DatasetName != "" && s.DatasetUUID != "", "resource", "datasetName and datasetUUID exclude each other")
		p.at("datasetName").invalid(strings.Contains(s.DatasetName, "/"), s.DatasetName, "must not contain '/'")
	}
}

func (p place) secretRef(ref *corev1.LocalObjectReference) {
	if ref != nil {
		p.at("secretRef").needs("name", ref.Name)
	}
}

func (u *union) storageClusters(v *corev1.VolumeSource) {
	if s := v.RBD; u.arm("rbd", s != nil) {
		u.at("rbd", "monitors").missing(len(s.CephMonitors) == 0, "")
		u.at("rbd").needs("image", s.RBDImage)
	}
	if s := v.Cinder; u.arm("cinder", s != nil) {
		u.at("cinder").needs("volumeID", s.VolumeID)
		u.at("cinder").secretRef(s.SecretRef)
	}
	if s := v.CephFS; u.arm("cephFS", s != nil) {
		u.at("cephfs", "monitors").missing(len(s.Monitors) == 0, "")
	}
	if s := v.Quobyte; u.arm("quobyte", s != nil) {
		p := u.at("quobyte")
		p.needs("volume", s.Volume)
		if p.needs("registry", s.Registry) && !p.at("tenant").missing(len(s.Tenant) > 64, "must be a UUID") {
			for address := range strings.SplitSeq(s.Registry, ",") {
				_, _, err := net.SplitHostPort(address)
				p.at("registry").invalid(err != nil, s.Registry, "must be a list of host:port")
			}
		}
	}
}

func (u *union) hostDrivers(v *corev1.VolumeSource) {
	if s := v.FC; u.arm("fc", s != nil) {
		p := u.at("fc")
		p.at("targetWWNs").missing(len(s.TargetWWNs)+len(s.WWIDs) == 0, "one of targetWWNs and wwids is required")
		if len(s.TargetWWNs) > 0 {
			p.at("targetWWNs").invalid(len(s.WWIDs) > 0, s.TargetWWNs, "targetWWNs and wwids exclude each other")
			p.at("lun").missing(s.Lun == nil, "with targetWWNs")
			within(p.at("lun"), s.Lun, 0, 255)
		}
	}
	if s := v.FlexVolume; u.arm("flexVolume", s != nil) {
		u.at("flexVolume").needs("driver", s.Driver)
		for key := range s.Options {
			domain, _, _ := strings.Cut("."+strings.ToLower(key), "/")
			u.at("flexVolume", "options").key(key).invalid(strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io"), key, "is in a reserved domain")
		}
	}
}

func (u *union) vendorDisks(v *corev1.VolumeSource) {
	if s := v.AzureFile; u.arm("azureFile", s != nil) {
		u.at("azureFile").needs("secretName", s.SecretName)
		u.at("azureFile").needs("shareName", s.ShareName)
	}
	if s := v.VsphereVolume; u.arm("vsphereVolume", s != nil) {
		u.at("vsphereVolume").needs("volumePath", s.VolumePath)
	}
	if s := v.PhotonPersistentDisk; u.arm("photonPersistentDisk", s != nil) {
		u.at("photonPersistentDisk").needs("pdID", s.PdID)
	}
	if s := v.PortworxVolume; u.arm("portworxVolume", s != nil) {
		u.at("portworxVolume").needs("volumeID", s.VolumeID)
	}
	if s := v.AzureDisk; u.arm("azureDisk", s != nil) {
		p, prefix := u.at("azureDisk"), "https://"
		p.needs("diskName", s.DiskName)
		p.needs("diskURI", s.DataDiskURI)
		oneOfIfSet(p.at("cachingMode"), s.CachingMode, "None", "ReadOnly", "ReadWrite")
		oneOfIfSet(p.at("kind"), s.Kind, "Dedicated", "Managed", "Shared")
		if *s.Kind == corev1.AzureManagedDisk {
			prefix = "/subscriptions/"
		}
		if !strings.HasPrefix(s.DataDiskURI, prefix) {
			oneOf(p.at("diskURI"), s.DataDiskURI, prefix+"...")
		}
	}
	if s := v.StorageOS; u.arm("storageos", s != nil) {
		u.at("storageos", "volumeName").required(dnsLabel, s.VolumeName)
		u.at("storageos", "volumeNamespace").optional(dnsLabel, s.VolumeNamespace)
		u.at("storageos").secretRef(s.SecretRef)
	}
}

func (u *union) scaleIO(s *corev1.ScaleIOVolumeSource) {
	if u.arm("scaleIO", s != nil) {
		u.at("scaleIO").needs("gateway", s.Gateway)
		u.at("scaleIO").needs("system", s.System)
		u.at("scaleIO").needs("volumeName", s.VolumeName)
	}
}
