package main

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// checkPlatforms stands in for cross-builds, which take minutes for each system
// with a cold cache. It finds what the compiler's front end would, and links nothing.
func checkPlatforms(ctx context.Context, root string) error {
	var checks errgroup.Group
	for _, platform := range []string{"darwin/arm64", "windows/amd64"} {
		checks.Go(func() error {
			_, err := load(ctx, root, platform)
			return err
		})
	}
	return checks.Wait()
}
