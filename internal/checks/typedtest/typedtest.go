// Package typedtest makes random API objects, for tests that compare a fast
// conversion with a general one.
package typedtest

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Plain is a custom kind with every sort of field that the fast conversions handle.
type Plain struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Required struct {
		Count int16              `json:"count"`
		On    bool               `json:"on"`
		Name  string             `json:"name"`
		Port  intstr.IntOrString `json:"port"`
		List  []*int             `json:"list"`
		Since metav1.Time        `json:"since"`
	} `json:"required"`
	Optional Node                         `json:"optional,omitzero"`
	At       metav1.Time                  `json:"at,omitzero"`
	Every    *metav1.Duration             `json:"every,omitempty"`
	Nodes    map[corev1.ResourceName]Node `json:"nodes,omitempty"`
	Pointers map[string]*Node             `json:"pointers"`
	Data     []byte                       `json:"data"`
	Hidden   string                       `json:"-"`
}

// Node is a recursive type.
type Node struct {
	Size int64 `json:"size"`
	Next *Node `json:"next,omitempty"`
}

// Odd is a custom kind with fields that the fast conversions leave to the general ones.
type Odd struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Ratio   *float64              `json:"ratio,omitempty"`
	Large   *uint32               `json:"large,omitempty"`
	Address *netip.Addr           `json:"address,omitempty"`
	Raw     *runtime.RawExtension `json:"raw,omitempty"`
	Quoted  *struct {
		Count int `json:"count,string"`
	} `json:"quoted,omitempty"`
	Embedded *struct {
		*Node `json:",inline"`
	} `json:"embedded,omitempty"`
}

// DeepCopyObject implements runtime.Object. These objects are never copied.
func (p *Plain) DeepCopyObject() runtime.Object { return p }

// DeepCopyObject implements runtime.Object. These objects are never copied.
func (o *Odd) DeepCopyObject() runtime.Object { return o }

// Empty returns a new object of each kind. The last is an Odd.
func Empty() []object.Object {
	return []object.Object{&appsv1.StatefulSet{}, &corev1.Pod{}, &corev1.Service{}, &corev1.Secret{}, &widget.Widget{}, &Plain{}, &Odd{}}
}

// Random returns the objects of [Empty], filled from seed. Many values are zero, and
// many are equal. Only odd seeds give managedFields, which need the general conversions.
func Random(seed int64) []object.Object {
	filler := randfill.NewWithSeed(seed).NilChance(0.5).NumElements(0, 2).MaxDepth(14).Funcs(
		func(s *string, c randfill.Continue) {
			*s = []string{"", "", "a", "a", "<b&\"\\\n", "é\u2028😀"}[c.Intn(6)]
		},
		func(n *int32, c randfill.Continue) { *n = c.Int31n(3) - 1 },
		func(n *int64, c randfill.Continue) { *n = c.Int63n(3) - 1 },
		func(n *int16, c randfill.Continue) { *n = []int16{0, -32768}[c.Intn(2)] },
		func(n *int, c randfill.Continue) { *n = c.Intn(2) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse(fmt.Sprint(c.Intn(3)*500, "m"))
		},
		func(t *metav1.Time, c randfill.Continue) {
			if *t = (metav1.Time{}); c.Bool() {
				t.Time = time.Unix(c.Int63n(1<<32), 5).In(time.FixedZone("", 3600))
			}
		},
		func(entries *[]metav1.ManagedFieldsEntry, _ randfill.Continue) {
			if seed%2 == 1 {
				_ = json.Unmarshal([]byte(`[{"manager":"a","fieldsV1":{"f:a":{}}}]`), entries) // That is valid.
			}
		},
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(`{"a":[1.5,null],"b":null}`) },
		func(a *netip.Addr, _ randfill.Continue) { *a = netip.IPv6Loopback() },
	)
	objects := Empty()
	for _, obj := range objects {
		filler.Fill(obj)
	}
	return objects
}
