// Package notfound distinguishes the API server's "this object does not exist" from
// other 404 responses, such as that of a proxy with no route.
package notfound

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrStray matches a 404 that says nothing about the object.
var ErrStray = errors.New("got a 404 that is not about the object")

// Check returns err, unless it is a 404 that names neither the object nor its
// namespace. Then the result matches ErrStray, and apierrors.IsNotFound is
// false for it. The name is empty if the request was not for one object.
func Check(err error, namespace, name string) error {
	if !apierrors.IsNotFound(err) || name != "" && names(err, namespace, name) {
		return err
	}
	return fmt.Errorf("%w: %s", ErrStray, err.Error()) // IsNotFound would see through a wrapped error.
}

func names(err error, namespace, name string) bool {
	var status apierrors.APIStatus
	// For a body that is not a Status, client-go makes one up, with the name from the request.
	if !errors.As(err, &status) || status.Status().Details == nil || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	// Some aggregated servers put the namespace in the name.
	return details.Name == name || details.Name == namespace+"/"+name || details.Kind == "namespaces" && details.Name == namespace
}
