package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Error is a failed request. It wraps client-go's error, so that apierrors.IsConflict and the like work on
// it. IsNotFound is true only if the server says that the object or its namespace is missing.
type Error struct {
	verb, target, remedy string
	cause                error
}

func (e *Error) Error() string {
	cause := e.cause
	if request, ok := errors.AsType[*url.Error](cause); ok {
		cause = request.Err // The URL only repeats the verb and the target.
	}
	text := fmt.Sprintf("cannot %s %s: %v", e.verb, e.target, cause)
	if e.remedy != "" {
		text += "; " + e.remedy
	}
	return text
}

func (e *Error) Unwrap() error { return e.cause }

// missingPermission tells RBAC's 403 from those of admission and quota, and captures the
// missing permission: an apply can lack "create" as well as "patch".
var missingPermission = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)

// failed returns the error for a request to the resource. key is empty unless
// the request was for one object.
func (r *Resource) failed(ctx context.Context, verb, target string, key object.Key, err error) error {
	if err = notfound.Check(r.disclosure.error(err), key.Namespace, key.Name); errors.Is(err, notfound.ErrStray) && r.noLongerServed(ctx) {
		return r.notServed(verb)
	}
	return r.explain(verb, target, err)
}

func (r *Resource) explain(verb, target string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{verb: verb, target: target, cause: err}
	_, transport := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsForbidden(err):
		if m := missingPermission.FindStringSubmatch(err.Error()); m != nil {
			e.remedy = fmt.Sprintf("grant it with an RBAC rule {apiGroups: [%q], resources: [%s], verbs: [%s]}", m[3], m[2], m[1])
			if !r.Uncached && (m[1] == "list" || m[1] == "watch") {
				e.remedy += " (a cached kind needs get, list and watch)"
			}
		}
	case apierrors.IsMethodNotSupported(err) && verb == "watch":
		e.remedy = "declare a kind that cannot be watched with mode Uncached"
	case apierrors.IsUnauthorized(err):
		e.remedy = "check the credentials in the kubeconfig or the service account"
	case errors.Is(err, notfound.ErrStray):
		e.remedy = fmt.Sprintf("if that lasts, check the kind's CRD, and any proxy at %s", r.client.config.Host)
	case transport && IsServerDown(err) && !errors.Is(err, context.Canceled):
		e.remedy = fmt.Sprintf("check that the API server at %s is running and reachable", r.client.config.Host)
	}
	if e.remedy == "" && !IsServerDown(err) && strings.Contains(err.Error(), withheld) {
		e.remedy = "what may quote a value is withheld, but kubectl shows it (with --dry-run=server for a write)"
	}
	return e
}

// guessedName names the resource in messages, also before discovery.
func (r *Resource) guessedName() string {
	if info := r.Known(); info != nil {
		return info.Resource.String()
	}
	guess, _ := meta.UnsafeGuessKindToResource(r.GVK)
	guess.Resource = cmp.Or(r.Alternate, guess.Resource)
	return guess.GroupResource().String()
}

// IsServerDown reports whether err means that the server is down, overloaded or unreachable, and
// not that the request was wrong.
func IsServerDown(err error) bool {
	if _, refused := errors.AsType[*Refused](err); refused || err == nil || errors.Is(err, ErrNotServed) {
		return false
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	code := status.Status().Code
	return code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
}

// MayBeStored reports whether a write that failed with err may have been stored all the same.
// A 429 says that the server has not carried out the request.
func MayBeStored(err error) bool { return IsServerDown(err) && !apierrors.IsTooManyRequests(err) }
