package controller

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// conditionsAreLost reports whether a condition that is added through
// Config.Conditions is missing from the status afterwards. It tries an empty
// object, and gives an accessor that cannot take one the benefit of the doubt.
func (c Config[T]) conditionsAreLost() (lost bool) {
	const probe = "ProbeOfTheAccessor"
	_ = pass.Protect(func() error {
		obj := c.For.inner.Resource.New().(T)
		list := c.Conditions(obj)
		before := *list
		defer func() { *list = before }()
		*list = []metav1.Condition{{Type: probe}}
		status, err := json.Marshal(object.Status(obj))
		lost = err == nil && !bytes.Contains(status, []byte(probe))
		return nil
	})
	return lost
}
