package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// LoadKubeconfig finds the cluster: in the file at path, else in the files that
// KUBECONFIG lists, else through the Pod's service account, else in
// ~/.kube/config. A source that is named but unusable is an error, and never a
// reason to try the next, which may be another cluster.
//
// contextName is empty for the current context. A Pod has no contexts, so naming
// one passes over the service account. namespace is the context's or the Pod's.
func LoadKubeconfig(path, contextName string) (config *rest.Config, namespace string, err error) {
	if path != "" {
		return loadFiles(path, &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, contextName)
	}
	if list := os.Getenv("KUBECONFIG"); list != "" {
		return loadFiles("KUBECONFIG="+list, &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(list)}, contextName)
	}
	if contextName == "" {
		if config, err := rest.InClusterConfig(); err == nil {
			data, err := os.ReadFile(podNamespaceFile)
			if err != nil {
				return nil, "", fmt.Errorf("cannot tell the Pod's namespace: %w", err)
			}
			return config, strings.TrimSpace(string(data)), nil
		} else if !errors.Is(err, rest.ErrNotInCluster) {
			return nil, "", fmt.Errorf("cannot use the Pod's service account: %w; set automountServiceAccountToken, or pass --kubeconfig", err)
		}
	}
	home, err := os.UserHomeDir()
	if err == nil {
		path = filepath.Join(home, ".kube", "config")
		_, err = os.Stat(path)
	}
	if err != nil {
		return nil, "", fmt.Errorf("found no cluster (%w); pass --kubeconfig, set KUBECONFIG or run in a Pod", err)
	}
	return LoadKubeconfig(path, contextName)
}

func loadFiles(source string, rules *clientcmd.ClientConfigLoadingRules, contextName string) (*rest.Config, string, error) {
	fail := func(err error) (*rest.Config, string, error) {
		return nil, "", fmt.Errorf("cannot use the kubeconfig (%s): %w", source, err)
	}
	file, err := rules.Load()
	if err != nil {
		return fail(err)
	}
	names := strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", ")
	contextName = cmp.Or(contextName, file.CurrentContext)
	switch {
	case len(file.Contexts) == 0:
		return fail(errors.New("it does not exist, or has no contexts"))
	case contextName == "":
		return fail(fmt.Errorf("it has no current context; pass --context with one of %s", names))
	case file.Contexts[contextName] == nil:
		return fail(fmt.Errorf("it has no context %q; there are %s", contextName, names))
	}
	// Unlike the deferred loader, this one never falls back on the Pod's account.
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = fmt.Errorf("context %q names no cluster that has a server", contextName)
	}
	if err != nil {
		return fail(err)
	}
	return config, cmp.Or(file.Contexts[contextName].Namespace, "default"), nil
}
