package controlplane

import (
	"context"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a new namespace, named after the test, and returns its name.
// The namespace and its objects stay until the control plane stops.
func (cp *ControlPlane) Namespace(t testing.TB) string {
	t.Helper()
	prefix := notInName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	prefix = strings.Trim(prefix[:min(len(prefix), 40)], "-") + "-"

	// Not the test's context, which has ended by the time a cleanup calls this.
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	var created metav1.PartialObjectMetadata
	wanted := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}
	if err := cp.create(ctx, "/api/v1/namespaces", wanted, &created); err != nil {
		t.Fatalf("create a namespace: %v", err)
	}
	return created.Name
}
