package apiserver

import (
	"fmt"
	"os"
	"sync"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/gaps"
)

// Gap is a part of a cluster that the server does not model.
type Gap string

// The gaps whose notices are serious.
const (
	// Webhooks is met by a write that a stored admission webhook matches.
	Webhooks Gap = gaps.Webhooks
	// AdmissionPolicies is met by a write that a stored and bound policy matches.
	AdmissionPolicies Gap = gaps.AdmissionPolicies
	// Quotas is met by a write that a ResourceQuota would refuse.
	Quotas Gap = gaps.Quotas
	// LimitRanges is met by a Pod or a claim that a LimitRange would change or refuse.
	LimitRanges Gap = gaps.LimitRanges
	// PodSecurity is met by a Pod that breaks the level that its namespace enforces.
	// For a workload's template, which a cluster accepts, the notice is not serious.
	PodSecurity Gap = gaps.PodSecurity
	// Authorization is met by impersonation. It is also met by a review of access or
	// of a token, and that notice is not serious.
	Authorization Gap = gaps.Authorization
)

// The gaps whose notices are advice.
const (
	// Conversion is met by a request that needs a CRD's conversion webhook. The request
	// is refused. If the gap is accepted, versions differ only in what their schemas prune.
	Conversion Gap = gaps.Conversion
	// Validation is met by a write of a kind of which only the metadata is checked.
	Validation Gap = gaps.Validation
	// ServiceAccounts is met by a Pod whose ServiceAccount does not exist.
	ServiceAccounts Gap = gaps.ServiceAccounts
	// Workloads is met by a read that finds no Pod or ReplicaSet although there are
	// workloads, and by a deleted Pod that waits for its kubelet. With the fixture's stand-ins,
	// it is met by what they leave out, such as the schedule of a CronJob.
	Workloads Gap = gaps.Workloads
	// Controllers is met by a request for something else that Kubernetes' own controllers
	// would have made or filled in, such as the default ServiceAccount.
	Controllers Gap = gaps.Controllers
	// APIs is met by a request for an API or a subresource that is not served, such as a Pod's log.
	APIs Gap = gaps.APIs
	// NewerFields is met by a write of a field that Kubernetes 1.34 lacks or has turned off, which
	// is dropped. If the gap is accepted, such fields are stored, and not validated.
	NewerFields Gap = gaps.NewerFields
)

// Notice says that a request has met a [Gap].
type Notice struct {
	Gap Gap
	// Text says what a cluster would have done, and what the test can do about it.
	Text string
	// Serious is set if the request went through unchecked, although the test has set up
	// something that would have judged it in a cluster. The test's result is then in doubt.
	// A test with [Options].Admit is taken to do admission there, so that gaps in admission
	// are not serious for it.
	Serious bool

	_ [0]func() // not comparable, so that a field of any type can be added
}

func (o Options) notify() func(Notice) {
	if o.Notify == nil {
		return printNotice
	}
	return o.Notify
}

func newDetector(options Options) *gaps.Detector {
	notify := options.notify()
	d := &gaps.Detector{TestAdmits: options.Admit != nil, Tell: func(gap, text string, serious bool) {
		notify(Notice{Gap: Gap(gap), Text: text, Serious: serious})
	}}
	for _, gap := range options.Accept {
		d.Accepted = append(d.Accepted, string(gap))
	}
	return d
}

// printed holds the notices that this process has printed, since a suite may start a server for each test.
var printed sync.Map

func printNotice(n Notice) {
	if _, again := printed.LoadOrStore(n.Text, true); !again {
		fmt.Fprintln(os.Stderr, "in-memory API server:", n.withOptOut())
	}
}

func (n Notice) withOptOut() string {
	return fmt.Sprintf("%s (to accept this, add apiserver.%s to Options.Accept)", n.Text, n.Gap)
}
