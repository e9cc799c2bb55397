package elect

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// missingPermission tells RBAC's 403 from those of admission and quota, and captures the verb.
var missingPermission = regexp.MustCompile(`cannot (\w+) resource "leases"`)

// explain adds the verb, the Lease and the remedy to a request's error.
func (c *client) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	remedy := ""
	_, answered := errors.AsType[*apierrors.StatusError](err)
	denied := missingPermission.FindStringSubmatch(err.Error())
	switch {
	case !answered:
		remedy = fmt.Sprintf("; check that the API server at %s is running and reachable", c.leases.Host)
	case apierrors.IsForbidden(err) && denied != nil:
		rule := fmt.Sprintf(`{apiGroups: ["coordination.k8s.io"], resources: [leases], verbs: [%s]}`, denied[1])
		remedy = fmt.Sprintf("; grant it in namespace %s with an RBAC rule %s", c.namespace, cmp.Or(c.rule, rule))
	case apierrors.IsUnauthorized(err):
		remedy = "; check the credentials in the kubeconfig or the service account"
	case lacksNamespace(err):
		remedy = "; create that namespace, or choose another for the Lease"
	case apierrors.HasStatusCause(err, "NamespaceTerminating"):
		remedy = "; choose another namespace for the Lease"
	case apierrors.IsForbidden(err) && c.rule != "":
		remedy = fmt.Sprintf("; check admission policies and quotas, and that namespace %s has the RBAC rule %s", c.namespace, c.rule)
	}
	return fmt.Errorf("cannot %s Lease %s/%s: %w%s", verb, c.namespace, c.name, err, remedy)
}

func lacksNamespace(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}

// failures tracks consecutive failed attempts.
type failures struct {
	count int
	// logged is keyed by reason and not by message, which varies with ports and resourceVersions.
	logged map[string]bool
}

// report records the outcome of an attempt. One failure is routine. From the second on
// they appear in the Status, and each kind of failure is logged once.
func (e *Elector) report(err error) {
	f := &e.failures
	if err == nil {
		if len(f.logged) > 0 {
			e.log.Info("The Lease can be used again")
		}
		*f = failures{}
		e.setStatus(func(s *Status) { s.Err = nil })
		return
	}
	if f.count++; f.count == 1 {
		f.logged = map[string]bool{}
		e.log.V(1).Info("A request for the Lease failed, and will be repeated", "cause", err.Error())
		return
	}
	e.setStatus(func(s *Status) { s.Err = err })
	if kind := string(apierrors.ReasonForError(err)) + missingPermission.FindString(err.Error()); !f.logged[kind] {
		f.logged[kind] = true
		e.log.Error(err, "Leader election is failing, and keeps trying")
	}
}
