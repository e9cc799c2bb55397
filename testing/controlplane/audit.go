package controlplane

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: ["system:apiserver"]
- level: Metadata
`

// Request is a request for a resource, as the server's audit log has it.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete or
	// deletecollection. An apply is a patch.
	Verb        string
	Group       string // empty for the core group
	Resource    string
	Subresource string
	Namespace   string
	Name        string
	// Code is the HTTP status of the response.
	Code int
}

// IsWrite reports whether r asked for a change, with or without success.
func (r Request) IsWrite() bool {
	switch r.Verb {
	case "create", "update", "patch", "delete", "deletecollection":
		return true
	}
	return false
}

type auditEvent struct {
	AuditID   string
	Stage     string
	Verb      string
	User      struct{ Username string }
	ObjectRef *struct {
		APIGroup, Resource, Subresource, Namespace, Name string
	}
	ResponseStatus struct{ Code int }
}

// Requests returns the requests for resources that a user has made so far, from
// any process, in the order in which they were answered. A request is there by
// the time its client has the whole response, and a watch as soon as it is open.
// Discovery and health checks are left out.
func (cp *ControlPlane) Requests(user string) ([]Request, error) {
	log, err := os.Open(cp.path(auditLogFile))
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	defer log.Close()

	quoted, err := json.Marshal(user)
	if err != nil {
		return nil, err
	}
	var requests []Request
	open := map[string]bool{} // watches, which are logged again when they end
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil // a line without an end is still being written
		} else if err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		if !bytes.Contains(line, quoted) {
			continue
		}
		var e auditEvent
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		if e.User.Username != user || e.ObjectRef == nil || open[e.AuditID] {
			continue
		}
		if e.Stage == "ResponseStarted" {
			open[e.AuditID] = true
		}
		ref := e.ObjectRef
		requests = append(requests, Request{
			Verb: e.Verb, Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource,
			Namespace: ref.Namespace, Name: ref.Name, Code: e.ResponseStatus.Code,
		})
	}
}
