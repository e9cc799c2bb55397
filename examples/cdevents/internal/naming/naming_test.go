package naming

import (
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

func TestKeysPastTheLimitsAreRefused(t *testing.T) {
	many := map[string]string{}
	for i := range maxKeys + 1 {
		many[strconv.Itoa(i)] = "x"
	}
	for want, data := range map[string]map[string]string{"the limit is 32": many, "1 to 63 bytes": {strings.Repeat("k", maxKey+1): "x"}} {
		if _, err := Parse("", "", data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}

func TestAResultThatIsEmptyOrTooLongGivesTheDefault(t *testing.T) {
	templates, err := Parse("{{.Annotations.long}}", "{{.Labels.absent}}\n", map[string]string{"fits": "{{slice .Annotations.long 1}}"})
	if err != nil {
		t.Fatal(err)
	}
	obj := &metav1.ObjectMeta{Annotations: map[string]string{"long": strings.Repeat("a", maxValue+1)}}
	names, err := templates.Name(workload.Key{Namespace: "shop", Kind: "Deployment", Name: "books"}, obj)
	if names.Subject != "shop/books" || names.Environment != "shop" || len(names.Data["fits"]) != maxValue {
		t.Errorf("the names are %+v", names)
	}
	if err == nil || !strings.Contains(err.Error(), "subject gives 257 bytes") {
		t.Errorf("the error is %v", err)
	}
}
