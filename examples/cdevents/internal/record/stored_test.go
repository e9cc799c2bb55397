package record

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestAnInstallationIsReadAndWrittenAsItWasReleased(t *testing.T) {
	text, err := os.ReadFile("testdata/v1-installation.yaml")
	check(t, err)
	stored := new(corev1.ConfigMap)
	check(t, yaml.UnmarshalStrict(text, stored))
	since, err := Since(stored)
	check(t, err)
	if want := time.Date(2026, time.May, 4, 8, 0, 0, 0, time.UTC); !since.Equal(want) {
		t.Errorf("since %v, want %v", since, want)
	}
	if diff := cmp.Diff(stored, store.NewInstallation(since)); diff != "" {
		t.Error(diff)
	}
}
