package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// forgetVersions reports whether a second look at which versions are retired is worth it. It does so once in a job.
func (j *job) forgetVersions() bool {
	first := !j.forgotVersions
	j.kind.ForgetVersions()
	j.forgotVersions = true
	return first
}

func (a Applier) leaveVersions(ctx context.Context, live *cache.Entry, retired []string) (*cache.Entry, error) {
	return a.inherit(ctx, live, func(entries managedFields) (managedFields, error) {
		return fieldset.Relabel(entries, a.apiVersion(), func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(retired, e.APIVersion) })
	})
}
