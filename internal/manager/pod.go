package manager

import (
	"context"
	"os"
)

type outsidePodKey struct{}

// OutsidePod returns a context for which InPod is false. The test fixture runs
// programs with it, so that a test does the same in a CI Pod as on a laptop.
func OutsidePod(ctx context.Context) context.Context {
	return context.WithValue(ctx, outsidePodKey{}, true)
}

// InPod reports whether the program that runs with ctx is a Pod's.
func InPod(ctx context.Context) bool {
	return ctx.Value(outsidePodKey{}) == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}
