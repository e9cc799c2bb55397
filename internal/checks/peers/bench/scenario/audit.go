package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
)

// auditPolicy logs only the controller's writes, which spares the server the rest.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: [` + user + `]
  verbs: [create, update, patch, delete, deletecollection]
`

type write struct {
	Verb           string
	ObjectRef      struct{ Resource, Subresource, Name string }
	ResponseStatus struct{ Code int }
}

// audit reads the server's audit log piece by piece.
type audit struct {
	file    *os.File
	partial []byte
}

func (a *audit) read() (writes []write, err error) {
	data, err := io.ReadAll(a.file)
	if err != nil {
		return nil, err
	}
	data = append(a.partial, data...)
	end := bytes.LastIndexByte(data, '\n') + 1
	a.partial = bytes.Clone(data[end:])
	for line := range bytes.Lines(data[:end]) {
		var w write
		if err := json.Unmarshal(line, &w); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

// byKind counts writes under names such as "patch foos/status 200".
func byKind(writes []write) map[string]int {
	kinds := map[string]int{}
	for _, w := range writes {
		kinds[fmt.Sprint(w.Verb, " ", path.Join(w.ObjectRef.Resource, w.ObjectRef.Subresource), " ", w.ResponseStatus.Code)]++
	}
	return kinds
}

// tally counts requests. Writes include the failed ones, and neither includes
// Events or Leases.
type tally struct{ writes, failed, events, leases float64 }

func count(writes []write) (t tally) {
	for _, w := range writes {
		switch w.ObjectRef.Resource {
		case "events":
			t.events++
		case "leases":
			t.leases++
		default:
			if t.writes++; w.ResponseStatus.Code >= http.StatusBadRequest {
				t.failed++
			}
		}
	}
	return t
}
