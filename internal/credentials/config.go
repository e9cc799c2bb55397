package credentials

import (
	"bytes"

	"k8s.io/client-go/rest"
	kubeconfigv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"
)

// Config returns a configuration for a user of the server at a URL, with no rate limit.
func (a *Authority) Config(url string, user KeyPair) *rest.Config {
	return &rest.Config{
		Host: url,
		QPS:  -1,
		// Data and not files, for which client-go would run reloading goroutines.
		TLSClientConfig: rest.TLSClientConfig{CAData: a.PEM(), CertData: bytes.Clone(user.Cert), KeyData: bytes.Clone(user.Key)},
	}
}

// Kubeconfig returns the address and credentials in cfg as a kubeconfig with one context.
func Kubeconfig(name string, cfg *rest.Config) ([]byte, error) {
	return yaml.Marshal(kubeconfigv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		CurrentContext: name,
		Contexts:       []kubeconfigv1.NamedContext{{Name: name, Context: kubeconfigv1.Context{Cluster: name, AuthInfo: name}}},
		Clusters: []kubeconfigv1.NamedCluster{{Name: name, Cluster: kubeconfigv1.Cluster{
			Server:                   cfg.Host,
			CertificateAuthorityData: cfg.CAData,
		}}},
		AuthInfos: []kubeconfigv1.NamedAuthInfo{{Name: name, AuthInfo: kubeconfigv1.AuthInfo{
			ClientCertificateData: cfg.CertData,
			ClientKeyData:         cfg.KeyData,
			Token:                 cfg.BearerToken,
			Impersonate:           cfg.Impersonate.UserName,
			ImpersonateGroups:     cfg.Impersonate.Groups,
		}}},
	})
}
