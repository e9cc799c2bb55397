package metacontroller_test

import (
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

func TestTheCRDsKeepEveryField(t *testing.T) {
	t.Parallel()
	const (
		ref        = `{name: s, namespace: ns, key: k}`
		connection = `caBundle: {inline: pem, secretRef: ` + ref + `, configMapRef: ` + ref + `}, authorization: {type: Token, secretRef: ` + ref + `},
			clientTLS: {secretRef: {name: s, namespace: ns}, certKey: c, privateKeyKey: p}, basicAuth: {secretRef: {name: s, namespace: ns}, usernameKey: u, passwordKey: p}`
		hook = `{version: v2, webhook: {url: "http://hook.test", path: /p, service: {name: s, namespace: ns, port: 1, protocol: https}, timeout: 1s,
			responseUnMarshallMode: strict, etag: {enabled: true, cacheTimeoutSeconds: 1, cacheCleanupSeconds: 1}, ` + connection + `}}`
		shared      = `resyncPeriodSeconds: 1, endpointConfigs: [{host: h, ` + connection + `}], hooks: {sync: ` + hook + `, finalize: ` + hook + `, customize: ` + hook + `}`
		expressions = `matchExpressions: [{key: k, operator: In, values: [v]}]`
		parent      = `apiVersion: v1, resource: pods, ignoreStatusChanges: true, labelSelector: {matchLabels: {k: v}, ` + expressions + `}`
	)
	runWithCRDs(t, func(w *world) {
		for kind, spec := range map[string]string{
			api.CompositeKind: `generateSelector: true, parentResource: {` + parent + `, revisionHistory: {fieldPaths: [spec]}}, ` + childResources(parts("RollingInPlace")),
			api.DecoratorKind: `resources: [{` + parent + `, annotationSelector: {matchAnnotations: {k: v}, ` + expressions + `}}], ` + attachments,
		} {
			stored := w.create(`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: %s, metadata: {name: full}, spec: {%s, %s}}`, kind, spec, shared)
			equal(w, kind, stored.Object["spec"], any(parse("{%s, %s}", spec, shared)))
		}
	})
}
