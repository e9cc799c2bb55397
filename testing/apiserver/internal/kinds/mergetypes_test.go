package kinds

import (
	"bytes"
	"compress/gzip"
	"flag"
	"os"
	"strings"
	"testing"

	yaml "go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var renew = flag.Bool("renew", false, "write mergetypes.yaml.gz from client-go")

func TestTheCopyOfTheMergeSchemaIsThatOfClientGo(t *testing.T) {
	if clientGoVersion() == "" && os.Getenv("CI") == "" {
		t.Skip("client-go is vendored or replaced, so the copy is not used")
	}
	pod, err := allBuiltinTypes().ObjectToTyped(&corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}})
	if err != nil {
		t.Fatal(err)
	}
	original, copied := pod.Schema(), copiedTypes
	if *renew {
		var file bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&file, gzip.BestCompression)
		writer.Comment = clientGoVersion()
		text, err := yaml.Marshal(original.Types)
		if _, _ = writer.Write(text); err != nil || writer.Close() != nil || os.WriteFile("mergetypes.yaml.gz", file.Bytes(), 0o600) != nil {
			t.Fatal("cannot write the copy", err)
		}
		copied = file.Bytes()
	}
	byName := readDefinitions(copied, clientGoVersion())
	if byName == nil {
		t.Fatalf("the copy is not of client-go %q; run go generate ./testing/apiserver/...", clientGoVersion())
	}
	for i := range original.Types {
		want, err := yaml.Marshal(original.Types[i : i+1])
		if name := original.Types[i].Name; err != nil || strings.TrimSpace(byName[name]) != strings.TrimSpace(string(want)) {
			t.Errorf("type %s differs from client-go's (%v)", name, err)
		}
	}
	const deployment = "io.k8s.api.apps.v1.Deployment"
	if parser := parserFor(deployment, byName); parser == nil || len(parser.Schema.Types) > len(original.Types)/3 {
		t.Errorf("a Deployment cannot be had without most of the %d types", len(original.Types))
	}
	if readDefinitions(copied, "v0.0.1") != nil {
		t.Error("the copy would serve beside another client-go")
	}
}
