package metacontroller_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func rollingOn(paths string) string {
	return strings.Replace(versioned, "spec.version", paths, 1)
}

func TestAFieldThatIsSetForTheFirstTimeRollsToo(t *testing.T) {
	t.Parallel()
	for _, atFirst := range []string{"spec.version", "spec.note"} {
		run(t, func(w *world) {
			w.hook("sync", set)
			w.composite(rollingOn(atFirst), childResources(parts("RollingRecreate")), onlySync)
			w.thing("a", "size: 3")
			w.redefine(versioned, childResources(parts("RollingRecreate")), onlySync)
			w.silentAfterRestart()
			w.set("version", "new")
			equal(w, "versions", w.versions(), "[<nil> <nil> new]")
		})
	}
}

func TestAChangeOfTheFieldPathsTakesNothingFromAnOldRevision(t *testing.T) {
	t.Parallel()
	for _, paths := range []string{"spec", "spec.version, spec.note", "spec.note"} {
		run(t, func(w *world) {
			w.hook("sync", set)
			w.composite(versioned, childResources(parts("RollingRecreate")), onlySync)
			w.thing("a", "size: 3, version: old, note: kept")
			w.set("version", "new")
			w.forget()
			w.redefine(rollingOn(paths), childResources(parts("RollingRecreate")), onlySync)
			equal(w, paths+": versions", w.versions(), "[old old new]")
			for _, c := range w.called("sync") {
				equal(w, paths+": note", c.spec("note"), any("kept"))
			}
		})
	}
}

func TestOneRevisionsCachedAnswerIsNotTakenForAnothers(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			tag := encode(at(c.body, "parent", "metadata", "generation"))
			if c.Header.Get("If-None-Match") == tag {
				return reply{code: http.StatusNotModified}
			}
			return reply{200, http.Header{"Etag": {tag}}, encode(set(c))}
		})
		w.composite(versioned, childResources(parts("RollingInPlace")), `hooks: {sync: {webhook: {url: "http://hook.test/sync", etag: {enabled: true}}}}`)
		w.thing("a", "size: 3, version: old")
		w.set("version", "new")
		equal(w, "versions", w.versions(), "[old old new]")
	})
}

func TestARolloutWhoseRevisionIsRefusedBacksOff(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", set)
		w.composite(versioned, childResources(parts("RollingInPlace")), onlySync)
		w.thing("a", "size: 2, version: old")
		w.env.Fail(ktest.Failure{Verb: "create", Resource: "controllerrevisions", Err: errors.New("over quota")})
		w.forget()
		w.set("version", "new")
		w.env.Advance(20 * time.Second)
		equal(w, "versions", w.versions(), "[old old]")
		if passes := len(w.called("sync")) / 2; passes > 16 {
			w.Errorf("%d passes in 20 seconds are no backoff", passes)
		}
	}, ktest.Retries(0))
}

func TestFieldPathsThatWouldRollNothingAreReported(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", set)
		w.composite(rollingOn(".spec.version"), childResources(parts("RollingRecreate")), onlySync)
		contains(w, "Ready", w.ready().Reason+" "+w.ready().Message, "InvalidSpec", `fieldPaths has ".spec.version"`)
		w.redefine(rollingOn("spec.versoin"), childResources(parts("RollingRecreate")), onlySync)
		w.thing("a", "size: 1, version: old")
		contains(w, "the Event", w.events("NothingRolls"), "spec.versoin")
	})
}
