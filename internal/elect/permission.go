package elect

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
)

// Refusal is an error that means that the election cannot work until someone grants a
// permission or creates a namespace.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// CheckPermission finds out, with a dry run, whether an elector could take the Lease. A
// standby would otherwise discover that it may not write only at a failover. Permission
// to watch is optional, and that to create matters only if there is no Lease. An error
// that is not a [Refusal] means that the check was inconclusive.
func CheckPermission(ctx context.Context, config *rest.Config, namespace, name string) error {
	c, err := newClient(config, checkOptions(namespace, name))
	if err != nil {
		return err
	}
	defer c.close()
	c.rule = fmt.Sprintf(`{apiGroups: ["coordination.k8s.io"], resources: [leases], resourceNames: [%s], verbs: [get, watch, create, update]}`, name)
	lease, err := c.get(ctx)
	if err != nil {
		if refusal := permissionError(err); refusal != nil {
			return refusal
		}
		return err
	}
	if lease == nil {
		lease = new(coordinationv1.Lease)
	}
	_, err = c.store(ctx, lease, dryRun)
	return permissionError(err)
}

// CheckGroupPermission is [CheckPermission] for sharded replicas, which use every verb
// on Leases of many names. It tries each verb on an unused name: the server authorizes a
// request before it looks for the object.
func CheckGroupPermission(ctx context.Context, config *rest.Config, namespace, name string) error {
	c, err := newClient(config, checkOptions(namespace, name+"-permission-check"))
	if err != nil {
		return err
	}
	defer c.close()
	c.rule = `{apiGroups: ["coordination.k8s.io"], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}, with no resourceNames`
	selector := "metadata.name=" + c.name
	for _, r := range []struct {
		verb, method, name string
		query              url.Values
		body               []byte
	}{
		{"get", http.MethodGet, c.name, nil, nil},
		{"list", http.MethodGet, "", url.Values{"fieldSelector": {selector}}, nil},
		{"watch", http.MethodGet, "", url.Values{"fieldSelector": {selector}, "watch": {"true"}}, nil},
		{"patch", http.MethodPatch, c.name, dryRun, []byte("{}")},
		{"delete", http.MethodDelete, c.name, dryRun, nil},
	} {
		to := c.leases.JoinPath(r.name)
		to.RawQuery = r.query.Encode()
		if err := permissionError(c.explain(r.verb, c.try(ctx, r.method, to, r.body))); err != nil {
			return err
		}
	}
	_, err = c.store(ctx, new(coordinationv1.Lease), dryRun) // It needs both create and update.
	return permissionError(err)
}

var dryRun = url.Values{"dryRun": {"All"}}

func checkOptions(namespace, name string) Options {
	return Options{Namespace: namespace, Name: name, RenewDeadline: DefaultLeaseDuration}
}

// try sends a request, and discards the response body.
func (c *client) try(ctx context.Context, method string, to *url.URL, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	response, err := c.send(ctx, method, to, body)
	if err != nil {
		return err
	}
	return response.Close()
}

// permissionError returns nil if a request passed authorization, even if it then failed
// with a conflict or at a webhook that supports no dry runs.
func permissionError(err error) error {
	switch {
	case apierrors.IsForbidden(err), lacksNamespace(err):
		return Refusal{err}
	case api.IsServerDown(err), apierrors.IsUnauthorized(err):
		return err
	}
	return nil
}
