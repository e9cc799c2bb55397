package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Files in the control plane's folder.
const (
	caFile          = "ca.crt"
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.Key"
	tokenKeyFile    = "service-account.key"
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"
	kubeconfigFile  = "controller-manager.kubeconfig"
)

func (cp *ControlPlane) etcdURL() string { return "http://" + address(cp.etcdPort) }
func (cp *ControlPlane) apiURL() string  { return "https://" + address(cp.apiPort) }

func (cp *ControlPlane) startEtcd(ctx context.Context) (err error) {
	name := "etcd-" + rand.Text()
	peer := "http://" + address(0)
	args := []string{
		"--name=" + name,
		"--data-dir=" + cp.path(name),
		"--listen-client-urls=" + cp.etcdURL(),
		"--advertise-client-urls=" + cp.etcdURL(),
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=" + name + "=" + peer,
		"--unsafe-no-fsync",
		// A lone member still waits for an election before it serves.
		"--heartbeat-interval=20",
		"--election-timeout=100",
	}
	cp.etcd, err = launch(ctx, cp.binaries.etcd, args, cp.dir, func(ctx context.Context) error {
		// Another test's etcd may have won the port, and would pass a health check.
		var reply struct{ Members []struct{ Name string } }
		err := cp.send(ctx, call{method: http.MethodPost, url: cp.etcdURL() + "/v3/cluster/member/list", body: struct{}{}}, &reply)
		if err == nil && (len(reply.Members) != 1 || reply.Members[0].Name != name) {
			return errors.New("another etcd answers on its port")
		}
		return err
	})
	return err
}

func (cp *ControlPlane) startAPIServer(ctx context.Context) (err error) {
	args := append(cp.servingFlags(cp.apiPort),
		"--advertise-address="+loopback,
		"--endpoint-reconciler-type=none", // the others refuse a loopback address
		"--etcd-servers="+cp.etcdURL(),
		"--client-ca-file="+cp.path(caFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+cp.path(tokenKeyFile),
		"--service-account-signing-key-file="+cp.path(tokenKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged",
		"--audit-policy-file="+cp.path(auditPolicyFile),
		"--audit-log-path="+cp.path(auditLogFile),
		"--audit-log-mode=blocking",
		"--audit-log-maxsize=1000000", // in megabytes: rotation would hide requests
	)
	args = append(args, cp.apiServerFlags...)
	cp.apiServer, err = launch(ctx, cp.binaries.apiServer, args, cp.dir, func(ctx context.Context) error {
		if err := cp.get(ctx, "/readyz", nil); err != nil {
			return err
		}
		return cp.get(ctx, "/api/v1/namespaces/default", nil)
	})
	return err
}

func (cp *ControlPlane) startControllerManager(ctx context.Context, port int, opts Options) error {
	user, err := cp.ca.IssueClient("system:kube-controller-manager", mastersGroup)
	if err != nil {
		return err
	}
	kubeconfig, err := cp.Kubeconfig(cp.configFor(user))
	if err != nil {
		return err
	}
	if err := cp.write(kubeconfigFile, kubeconfig); err != nil {
		return err
	}
	args := append(cp.servingFlags(port),
		"--kubeconfig="+cp.path(kubeconfigFile),
		"--controllers="+strings.Join(opts.Controllers, ","),
		"--leader-elect=false",
		"--root-ca-file="+cp.path(caFile),
		"--service-account-private-key-file="+cp.path(tokenKeyFile),
		"--flex-volume-plugin-dir="+cp.path("volume-plugins"), // else it creates one under /usr
		"--kube-api-qps=1000",
		"--kube-api-burst=1000",
	)
	args = append(args, opts.ControllerManagerFlags...)
	cp.controllerManager, err = launch(ctx, cp.binaries.controllerManager, args, cp.dir, func(ctx context.Context) error {
		return cp.send(ctx, call{method: http.MethodGet, url: "https://" + address(port) + "/healthz"}, nil)
	})
	return err
}

// runsCollector reads the list as kube-controller-manager does: the first
// mention, by either name, overrules "*".
func runsCollector(controllers []string) (runs bool) {
	for item := range strings.SplitSeq(strings.Join(controllers, ","), ",") {
		switch name, off := strings.CutPrefix(item, "-"); name {
		case "garbagecollector", "garbage-collector-controller":
			return !off
		case "*":
			runs = runs || !off
		}
	}
	return runs
}

// awaitCollector waits until an orphan is collected. kube-controller-manager is
// healthy before that, while the collector still lists every kind.
func (cp *ControlPlane) awaitCollector(ctx context.Context) error {
	const path, name = "/api/v1/namespaces/default/configmaps", "controlplane-orphan"
	orphan := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name + "-owner", UID: "gone"}},
	}}
	if err := cp.create(ctx, path, orphan, nil); err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) error {
		var left metav1.PartialObjectMetadataList
		err := cp.get(ctx, path+"?fieldSelector=metadata.name="+name, &left)
		if err == nil && len(left.Items) > 0 {
			return errors.New("the garbage collector has not begun to work")
		}
		return err
	})
}

func (cp *ControlPlane) servingFlags(port int) []string {
	return []string{
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		"--cert-dir=" + cp.dir,
		"--tls-cert-file=" + cp.path(servingCertFile),
		"--tls-private-key-file=" + cp.path(servingKeyFile),
	}
}
