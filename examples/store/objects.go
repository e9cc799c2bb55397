package store

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
)

const (
	managedByLabel, managedBy = "app.kubernetes.io/managed-by", "store-controller"
	storeLabel                = "store.example.com/name"
	configAnnotation          = "store.example.com/config-checksum"

	passwordKey = "password"
	dataVolume  = "data"
	port        = 7000
)

func passwordName(s *v1.Store) string { return s.Name + "-password" }
func peersName(s *v1.Store) string    { return s.Name + "-peers" }

// labelsOf is on each child, Pod and claim. A backup's Pod lacks it, so that the Services and the budget leave that out.
func labelsOf(s *v1.Store) labels.Set {
	return labels.Set{managedByLabel: managedBy, storeLabel: s.Name}
}

var claimName = regexp.MustCompile(`^` + dataVolume + `-(.+)-(0|[1-9][0-9]*)$`)

// storeOf goes by a claim's name, as a StatefulSet does: one that was restored by hand may have no labels.
func storeOf(claim *corev1.PersistentVolumeClaim) []types.NamespacedName {
	if match := claimName.FindStringSubmatch(claim.Name); match != nil {
		return []types.NamespacedName{{Namespace: claim.Namespace, Name: match[1]}}
	}
	return nil
}

// inUse reports whether claim is that of a wanted replica, and not one left by a scale-down.
func inUse(s *v1.Store, claim *corev1.PersistentVolumeClaim) bool {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(claim.Name, dataVolume+"-"+s.Name+"-"))
	return err == nil && ordinal < int(s.Spec.Replicas)
}

func named(s *v1.Store, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: labelsOf(s)}
}

func newPassword(s *v1.Store) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(s, passwordName(s)), Immutable: new(true), Data: map[string][]byte{passwordKey: []byte(rand.Text())}}
}

func passwordEnv(s *v1.Store) corev1.EnvVar {
	return corev1.EnvVar{Name: "STORE_PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: passwordName(s)}, Key: passwordKey,
	}}}
}

// configMap has nothing of the replica count or the size, since a change of those must not restart the Pods.
func configMap(s *v1.Store) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: named(s, s.Name+"-config"),
		Data:       map[string]string{"store.conf": fmt.Sprintf("port %d\ndir /data\npeers %s\n", port, peersName(s))},
	}
}

func clientService(s *v1.Store) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: named(s, s.Name),
		Spec:       corev1.ServiceSpec{Selector: labelsOf(s), Ports: []corev1.ServicePort{{Name: "store", Port: port}}},
	}
}

// peerService gives each Pod a DNS name, by which the others find it before it is ready.
func peerService(s *v1.Store) *corev1.Service {
	service := clientService(s)
	service.Name, service.Spec.ClusterIP, service.Spec.PublishNotReadyAddresses = peersName(s), corev1.ClusterIPNone, true
	return service
}

func budget(s *v1.Store) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: named(s, s.Name),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: labelsOf(s)},
			MaxUnavailable: new(intstr.FromInt32(1)),
			// Otherwise two broken Pods would each forbid the other's replacement.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

func backupJob(s *v1.Store) *batchv1.CronJob {
	return &batchv1.CronJob{
		ObjectMeta: named(s, s.Name),
		Spec: batchv1.CronJobSpec{
			Schedule:          s.Spec.Backup.Schedule,
			ConcurrencyPolicy: batchv1.ForbidConcurrent,
			JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{
				// A Job whose image cannot be pulled never fails, and would hold up all later ones.
				ActiveDeadlineSeconds: new(int64(6 * 60 * 60)),
				Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
					RestartPolicy: corev1.RestartPolicyNever,
					Containers: []corev1.Container{{
						Name: "backup", Image: s.Spec.Image, Env: []corev1.EnvVar{passwordEnv(s)},
						Args: []string{"backup", fmt.Sprintf("%s:%d", s.Name, port)},
					}},
				}},
			}},
		},
	}
}

func statefulSet(s *v1.Store, settings *corev1.ConfigMap, size resource.Quantity) *appsv1.StatefulSet {
	checksum := sha256.Sum256(fmt.Appendf(nil, "%q %q", settings.Data, settings.BinaryData)) // fmt sorts the keys.
	return &appsv1.StatefulSet{
		ObjectMeta: named(s, s.Name),
		Spec: appsv1.StatefulSetSpec{
			Replicas:    new(s.Spec.Replicas),
			ServiceName: peersName(s),
			Selector:    &metav1.LabelSelector{MatchLabels: labelsOf(s)},
			// The reconciler upgrades the Pods, and one that is broken keeps no other from being made.
			UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			PodManagementPolicy: appsv1.ParallelPodManagement,
			Template: corev1.PodTemplateSpec{
				// The checksum makes a change of the settings an upgrade like any other.
				ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(s), Annotations: map[string]string{configAnnotation: fmt.Sprintf("%x", checksum)}},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{
						Name: "store", Image: s.Spec.Image, Env: []corev1.EnvVar{passwordEnv(s)},
						Ports:          []corev1.ContainerPort{{Name: "store", ContainerPort: port}},
						ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}},
						VolumeMounts:   []corev1.VolumeMount{{Name: dataVolume, MountPath: "/data"}, {Name: "config", MountPath: "/etc/store"}},
					}},
					Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
						LocalObjectReference: corev1.LocalObjectReference{Name: settings.Name},
					}}}},
				},
			},
			// The claims outlive a scale-down, and the Store.
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
				ObjectMeta: metav1.ObjectMeta{Name: dataVolume},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					StorageClassName: s.Spec.StorageClassName,
					Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
				},
			}},
		},
	}
}
