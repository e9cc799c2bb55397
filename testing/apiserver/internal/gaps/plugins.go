package gaps

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// plugins tells what the other admission plugins would do. It is advice, since a cluster
// has classes and ServiceAccounts that a test has no reason to make.
func (d *Detector) plugins(w write) {
	if !w.creates() {
		return
	}
	switch o := w.obj.(type) {
	case *corev1.Pod:
		d.priority(&o.Spec)
		d.runtime(&o.Spec)
		if name := o.Spec.ServiceAccountName; name != "" && name != "default" && get[*corev1.ServiceAccount](d, "", "serviceaccounts", w.Namespace, name) == nil {
			d.missing("ServiceAccount", name)
		}
	case *corev1.PersistentVolumeClaim:
		for _, class := range list[*storagev1.StorageClass](d, storagev1.GroupName, "storageclasses", "") {
			if o.Spec.StorageClassName == nil && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
				d.fills("StorageClass", class.Name, "a claim's storageClassName")
			}
		}
	case *networkingv1.Ingress:
		for _, class := range list[*networkingv1.IngressClass](d, networkingv1.GroupName, "ingressclasses", "") {
			if o.Spec.IngressClassName == nil && o.Annotations["kubernetes.io/ingress.class"] == "" && class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
				d.fills("IngressClass", class.Name, "an Ingress's ingressClassName")
			}
		}
	}
}

func (d *Detector) priority(pod *corev1.PodSpec) {
	name := pod.PriorityClassName
	for _, class := range list[*schedulingv1.PriorityClass](d, schedulingv1.GroupName, "priorityclasses", "") {
		if class.Name == name || name == "" && class.GlobalDefault {
			d.fills("PriorityClass", class.Name, "a Pod's priority")
			return
		}
	}
	switch name {
	case "":
	case "system-cluster-critical", "system-node-critical":
		d.fills("PriorityClass", name, "a Pod's priority")
	default:
		d.missing("PriorityClass", name)
	}
}

func (d *Detector) runtime(pod *corev1.PodSpec) {
	name := pod.RuntimeClassName
	if name == nil {
		return
	}
	if class := get[*nodev1.RuntimeClass](d, nodev1.GroupName, "runtimeclasses", "", *name); class == nil {
		d.missing("RuntimeClass", *name)
	} else if class.Overhead != nil || class.Scheduling != nil {
		d.fills("RuntimeClass", *name, "a Pod's overhead, nodeSelector and tolerations")
	}
}

func (d *Detector) fills(kind, name, fields string) {
	d.skipped(cause{AdmissionPlugins, kind}, false, "%s %s would set %s", kind, name, fields)
}

func (d *Detector) missing(kind, name string) {
	d.advise(cause{AdmissionPlugins, "missing " + kind}, "a Pod names %s %s, which does not exist, and a cluster would refuse it; create the %[1]s first", kind, name)
}
