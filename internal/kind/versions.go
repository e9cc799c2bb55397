package kind

import (
	"context"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// While any managedFields entry of a custom resource is in an API version that its CRD has
// dropped, the server refuses every apply, and any other write wipes all the entries.

// versionLifetime is how long an answer about a version is trusted.
const versionLifetime = 10 * time.Minute

// versions has a versionStatus for each other API version of a kind that managedFields have named.
type versions struct{ sync.Map }

type versionStatus struct {
	retired bool
	at      time.Time
}

func (k Kind) versions() *versions {
	return source.Local(k.Source, func() *versions { return &versions{} })
}

// RetiredVersions returns the API versions in live's managedFields that are no longer served.
func (k Kind) RetiredVersions(ctx context.Context, live *cache.Entry) (retired []string, _ error) {
	if k.Resource.BuiltIn() {
		return nil, nil
	}
	current := k.Resource.GVK.GroupVersion().String()
	for claim := range live.Claims() {
		if claim.APIVersion == current {
			continue
		}
		known, _ := k.versions().Load(claim.APIVersion)
		status, _ := known.(versionStatus)
		if time.Since(status.at) > versionLifetime {
			gone, err := k.Resource.Retired(ctx, claim.APIVersion)
			if err != nil {
				return nil, err
			}
			status = versionStatus{gone, time.Now()}
			k.versions().Store(claim.APIVersion, status)
		}
		if status.retired {
			retired = append(retired, claim.APIVersion)
		}
	}
	return retired, nil
}

// ForgetVersions makes RetiredVersions ask the server again.
func (k Kind) ForgetVersions() { k.versions().Clear() }
