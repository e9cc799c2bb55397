package apply

import (
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Shares store these digests in clusters.
func TestThePathsInAShareListKeepTheirSpelling(t *testing.T) {
	for want, path := range map[string]fieldpath.Path{
		`data."ca.crt"`: fieldpath.MakePathOrDie("data", "ca.crt"),
		`data.key`:      fieldpath.MakePathOrDie("data", "key"),
		`spec.ports[{"port":53,"protocol":"UDP"}].name`: fieldpath.MakePathOrDie("spec", "ports", fieldpath.KeyByFields("protocol", "UDP", "port", 53), "name"),
		`metadata.finalizers["example.com/a"]`:          fieldpath.MakePathOrDie("metadata", "finalizers", value.NewValueInterface("example.com/a")),
	} {
		if digestOf(path) != object.Digest(want)[:8] {
			t.Errorf("%v is not spelled %s", path, want)
		}
	}
}
