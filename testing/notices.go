package ktest

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// printed holds the advice that this process has printed, so that a suite does not repeat it for each test.
var printed sync.Map

func (e *Env) acceptedGaps() []apiserver.Gap {
	if len(e.settings.standIns) > 0 {
		return append(slices.Clip(e.settings.accepted), apiserver.Workloads)
	}
	return e.settings.accepted
}

// notice is called, from any goroutine, when the test meets a gap in the in-memory server.
func (e *Env) notice(n apiserver.Notice) {
	text := fmt.Sprintf("%s (to accept this, pass ktest.Accept(apiserver.%s))", n.Text, n.Gap)
	if n.Serious {
		e.found("%s", text)
		return
	}
	e.locked(func() { e.advice = append(e.advice, text) })
}

func (e *Env) noticeNoCRD(gvk schema.GroupVersionKind) {
	if !slices.Contains(e.settings.accepted, apiserver.Validation) {
		e.notice(apiserver.Notice{Gap: apiserver.Validation, Text: fmt.Sprintf(
			"kind %s has no CRD, so its objects are not pruned, defaulted or validated; pass the CRD to ktest.CRDs", gvk.GroupKind())})
	}
}

// reportAdvice logs the notices that are not serious if the test has failed, since they may say why.
// The log of a passing test is hidden without -v, so otherwise they go to standard error.
func (e *Env) reportAdvice() {
	e.t.Helper()
	e.mu.Lock()
	advice := slices.Clone(e.advice)
	e.mu.Unlock()
	for _, text := range advice {
		if e.t.Failed() {
			e.t.Log("ktest: note: " + text)
		} else if _, again := printed.LoadOrStore(text, true); !again {
			fmt.Fprintf(os.Stderr, "ktest: note from %s: %s\n", e.t.Name(), text)
		}
	}
}
