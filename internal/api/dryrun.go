package api

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

type dryRunKey struct{}

// WithDryRun returns a context whose writes to objects the server only judges. It travels
// in the context so that no write on the way, such as that of a finalizer, can miss it.
func WithDryRun(ctx context.Context) context.Context {
	return context.WithValue(ctx, dryRunKey{}, true)
}

// IsDryRun reports whether ctx comes from WithDryRun.
func IsDryRun(ctx context.Context) bool { return ctx.Value(dryRunKey{}) != nil }

// dryRun returns the value of that option for a write with ctx.
func dryRun(ctx context.Context) []string {
	if IsDryRun(ctx) {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// doWrite sends a write. For a delete the server reads the body instead, but the query still tells logs and proxies.
func doWrite(ctx context.Context, request *rest.Request) rest.Result {
	for _, value := range dryRun(ctx) {
		request = request.Param("dryRun", value)
	}
	return request.Do(ctx)
}
