package conditions_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"testdata"}}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

type report struct {
	metav1.PartialObjectMetadata
	Conditions []metav1.Condition `json:"conditions"`
}

// save sends c to the server, and returns the conditions that it stored.
func save(t *testing.T, reports dynamic.ResourceInterface, how types.PatchType, c metav1.Condition) ([]metav1.Condition, error) {
	var sent, got report
	sent.APIVersion, sent.Kind, sent.Name, sent.Conditions = "example.com/v1", "Report", "r", []metav1.Condition{c}
	body, err := json.Marshal(sent)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: "test"}
	if how == types.ApplyYAMLPatchType {
		options.Force = new(true)
	}
	obj, err := reports.Patch(t.Context(), sent.Name, how, body, options)
	if err != nil {
		return nil, err
	}
	if body, err = obj.MarshalJSON(); err != nil {
		return nil, err
	}
	err = json.Unmarshal(body, &got)
	return got.Conditions, err
}

func TestTheServerStoresAnyConditionUnchanged(t *testing.T) {
	reports := dynamic.NewForConfigOrDie(plane.Get(t).Config()).
		Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "reports"})

	inputs := []metav1.Condition{
		conditions.False("Ready", "Failed", "%s", strings.Repeat("error 错误 ", 3700)), // 47 KB
		conditions.False("Ready", "not found", ""),
	}
	for _, c := range inputs {
		c.LastTransitionTime = metav1.Now()
		c.Message += c.Message // the schema counts characters
		if _, err := save(t, reports, types.ApplyYAMLPatchType, c); !apierrors.IsInvalid(err) {
			t.Fatalf("without Set: got %.200v, want the condition refused", err)
		}
	}
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		inputs = append(inputs, randomCondition(r))
	}
	for _, c := range inputs {
		for _, how := range []types.PatchType{types.ApplyYAMLPatchType, types.MergePatchType} {
			list, err := save(t, reports, how, stored(c))
			if err != nil {
				t.Fatalf("%s of reason %.40q, message %.40q: %.300v", how, c.Reason, c.Message, err)
			}
			if conditions.Set(&list, c) {
				t.Fatalf("%s altered reason %.40q, message %.40q", how, c.Reason, c.Message)
			}
		}
	}
}
