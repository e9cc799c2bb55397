package apply

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// While any managedFields entry of a custom resource is in an API version that its CRD has
// dropped, the server refuses every apply, and any other write wipes all the entries.

// versions has a versionStatus for each other API version of a kind that managedFields have named.
type versions struct{ sync.Map }

type versionStatus struct {
	retired bool
	at      time.Time
}

func (a Applier) versions() *versions {
	return source.Local(a.kind.Source, func() *versions { return &versions{} })
}

// retiredVersions returns the API versions in live's managedFields that are no longer served.
func (a Applier) retiredVersions(ctx context.Context, live *cache.Entry) (retired []string, _ error) {
	if a.kind.Resource.BuiltIn() {
		return nil, nil
	}
	current := a.apiVersion()
	for claim := range live.Claims() {
		if claim.APIVersion == current {
			continue
		}
		known, _ := a.versions().Load(claim.APIVersion)
		status, _ := known.(versionStatus)
		if time.Since(status.at) > serverFactsLifetime {
			gone, err := a.kind.Resource.Retired(ctx, claim.APIVersion)
			if err != nil {
				return nil, err
			}
			status = versionStatus{gone, time.Now()}
			a.versions().Store(claim.APIVersion, status)
		}
		if status.retired {
			retired = append(retired, claim.APIVersion)
		}
	}
	return retired, nil
}

// forgetVersions reports whether retiredVersions might give another answer now. It does so once in a job.
func (j *job) forgetVersions() bool {
	first := !j.forgotVersions
	j.versions().Clear()
	j.forgotVersions = true
	return first
}

func (a Applier) leaveVersions(ctx context.Context, live *cache.Entry, retired []string) (*cache.Entry, error) {
	return a.inherit(ctx, live, func(entries managedFields) (managedFields, error) {
		return fieldset.Relabel(entries, a.apiVersion(), func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(retired, e.APIVersion) })
	})
}
