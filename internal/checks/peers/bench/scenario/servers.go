package scenario

import (
	"net/http/httptest"
	"os"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/load"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	user           = "controller"
	kubeconfigFile = "kubeconfig"
	crdFile        = "crd.yaml"
)

var rights = rbacv1.PolicyRule{
	APIGroups: []string{"", "apps", "events.k8s.io", "coordination.k8s.io", "samplecontroller.example.com"},
	Resources: []string{"foos", "foos/status", "deployments", "events", "leases"},
	Verbs:     []string{"get", "list", "watch", "create", "update", "patch", "delete"},
}

func (r *run) write(name, text string) string {
	r.ok(os.WriteFile(r.path(name), []byte(text), 0o600))
	return r.path(name)
}

func (r *run) realServer() {
	r.say("starting a control plane for %s", r.contestant)
	log := r.write("audit.log", "")
	plane, err := controlplane.Start(r.ctx, controlplane.Options{
		CRDs:           []string{r.write(crdFile, foo.CRD())},
		APIServerFlags: []string{"--audit-policy-file=" + r.write("audit.yaml", auditPolicy), "--audit-log-path=" + log},
	})
	if err != nil {
		r.fail(err)
		return
	}
	r.cleanups = append(r.cleanups, func() { plane.Stop() }) //nolint:errcheck // The figures are saved.
	r.audit = &audit{}
	if r.audit.file, err = os.Open(log); !r.ok(err) {
		return
	}
	r.cleanups = append(r.cleanups, func() { r.audit.file.Close() })
	if config, err := plane.User(r.ctx, user, rights); r.ok(err) {
		r.connect(plane.Config(), config)
	}
}

// memoryServer runs in this process. It speaks HTTP/2 over TLS, as a real one does.
func (r *run) memoryServer() {
	r.say("starting an in-memory server")
	api := apiserver.New(apiserver.Options{})
	server := httptest.NewUnstartedServer(api)
	server.EnableHTTP2 = true
	server.StartTLS()
	r.cleanups = append(r.cleanups, server.Close, api.Close)
	r.ok(api.InstallCRDs(r.write(crdFile, foo.CRD())))
	if authority, err := cert.EncodeCertificates(server.Certificate()); r.ok(err) {
		r.connect(api.Config(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
	}
}

func (r *run) connect(forLoad, forController *rest.Config) {
	var err error
	r.client, err = load.NewClient(forLoad)
	r.ok(err)
	r.ok(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{user: {Server: forController.Host, CertificateAuthorityData: forController.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: forController.CertData, ClientKeyData: forController.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{user: {Cluster: user, AuthInfo: user}},
		CurrentContext: user,
	}, r.path(kubeconfigFile)))
}
