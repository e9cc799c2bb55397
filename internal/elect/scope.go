package elect

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// scopeAnnotation holds the leader's Scope as JSON. It is stored in clusters, so
// it never changes.
const scopeAnnotation = "evenkeel.dev/scope"

// maxNames keeps the annotation, which every renewal carries, to a few kilobytes.
const maxNames = 50

// Scope is the work that a candidate would do as the leader. Candidates for one Lease
// should agree on it, since work that is only in a standby's scope is not done.
type Scope struct {
	// Namespaces is empty for all.
	Namespaces  []string `json:"namespaces,omitempty"`
	Controllers []string `json:"controllers,omitempty"`
}

// announcement is the annotation's value. Other electors, such as client-go's, leave the annotation
// in place when they take over, so it counts only while Holder holds the Lease.
type announcement struct {
	Holder string `json:"holder"`
	Scope
}

// announcer publishes its elector's Scope on the Lease, and logs when the leader's
// differs. A nil announcer does neither.
type announcer struct {
	own announcement
	log logr.Logger
	// compared is the last holder whose Scope was compared with ours.
	compared string
}

// Announce makes e put scope on the Lease while it leads, and log when another leader's
// scope differs. Call it before Run.
func (e *Elector) Announce(scope Scope, log logr.Logger) {
	e.announcer = &announcer{
		own: announcement{e.options.Identity, Scope{abridge(scope.Namespaces), abridge(scope.Controllers)}},
		log: log.WithValues("lease", e.options.Namespace+"/"+e.options.Name),
	}
}

// abridge returns a short list that is equal for equal sets of names.
func abridge(names []string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= maxNames {
		return names
	}
	sum := sha256.Sum256([]byte(strings.Join(names[maxNames:], ",")))
	return append(names[:maxNames], fmt.Sprintf("and %d more (%x)", len(names)-maxNames, sum[:6]))
}

// annotate sets or removes the annotation on a Lease that is about to be written.
func (a *announcer) annotate(lease *coordinationv1.Lease) {
	delete(lease.Annotations, scopeAnnotation)
	if a != nil && holder(lease) == a.own.Holder {
		text, _ := json.Marshal(a.own) // Strings always encode.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, scopeAnnotation, string(text))
	}
}

// compare logs a difference once for each holder.
func (a *announcer) compare(lease *coordinationv1.Lease) {
	h := holder(lease)
	if a == nil || h == "" || h == a.compared {
		return
	}
	var theirs announcement
	if json.Unmarshal([]byte(lease.Annotations[scopeAnnotation]), &theirs) != nil || theirs.Holder != h {
		return
	}
	a.compared = h
	var differences []string
	differ := func(what, whenEmpty string, leaders, ours []string) {
		list := func(names []string) string {
			if len(names) == 0 {
				return whenEmpty
			}
			return strings.Join(names, ",")
		}
		if !slices.Equal(leaders, ours) {
			differences = append(differences, fmt.Sprintf("the leader's %s are %s, and this replica's are %s", what, list(leaders), list(ours)))
		}
	}
	differ("namespaces", "(all)", theirs.Namespaces, a.own.Namespaces)
	differ("controllers", "(none)", theirs.Controllers, a.own.Controllers)
	if len(differences) > 0 {
		a.log.Info("This replica's work differs from the leader's, and some of it may be left undone",
			"leader", h, "difference", strings.Join(differences, "; "),
			"remedy", "unless a rolling update is under way, give each instance that splits the work a Lease of its own, "+
				"with --leader-elect-resource-name or LeaderElection.Name")
	}
}
