package store_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var longestName = strings.Repeat("d", 52)

func stores(env *ktest.Env) dynamic.ResourceInterface {
	return env.Dynamic().Resource(v1.GroupVersion.WithResource("stores")).Namespace(env.Namespace())
}

// patchSpec sends JSON as it is, where the Go type would spell a quantity its own way. It returns any refusal.
func patchSpec(env *ktest.Env, name, spec string) string {
	if _, err := stores(env).Patch(env.Context(), name, types.MergePatchType, fmt.Appendf(nil, `{"spec": %s}`, spec), metav1.PatchOptions{}); err != nil {
		return err.Error()
	}
	return ""
}

func TestTheCRDRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	ktest.Run(t, checkTheCRD, inMemory()...)
}

func checkTheCRD(t testing.TB, env *ktest.Env) {
	create := func(name string, storage any) string {
		_, err := stores(env).Create(env.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": v1.GroupVersion.String(), "kind": "Store", "metadata": map[string]any{"name": name},
			"spec": map[string]any{"image": "v1", "storage": storage},
		}}, metav1.CreateOptions{})
		return fmt.Sprint(err)
	}
	for _, name := range []string{longestName + "d", "1db", "my.db"} {
		contains(t, create(name, "1Gi"), "metadata.name")
	}
	for _, size := range []any{"0", "-1Gi", "1GB", "1e999999999", int64(0), int64(-1)} {
		contains(t, create("bad", size), "spec.storage")
	}
	equal(t, "refusal", create("classless", "1Gi"), "<nil>")
	contains(t, patchSpec(env, "classless", `{"storageClassName": "disk"}`), "storageClassName cannot change")

	ktest.Create(env, newStore("db", 1))
	for spec, refusal := range map[string]string{
		`{"storage": "1023Mi"}`:        "storage cannot shrink",
		`{"storage": "1G"}`:            "storage cannot shrink",
		`{"storage": 1073741823}`:      "storage cannot shrink",
		`{"storage": "1e999999999"}`:   "spec.storage",
		`{"storage": null}`:            "spec.storage",
		`{"storageClassName": "tape"}`: "storageClassName cannot change",
		`{"storageClassName": null}`:   "storageClassName cannot change",
		`{"replicas": -1}`:             "spec.replicas",
		`{"image": ""}`:                "spec.image",
	} {
		contains(t, patchSpec(env, "db", spec), refusal)
	}
	for _, size := range []string{`"1024Mi"`, `1073741824`, `"1.5Gi"`, `"9G"`, `"10G"`} {
		equal(t, "refusal", patchSpec(env, "db", `{"storage": `+size+`}`), "")
	}
}
