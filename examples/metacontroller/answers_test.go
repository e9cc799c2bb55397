package metacontroller_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// hang answers only when the host has given up.
func hang(c call) any {
	<-c.Context().Done()
	return "{}"
}

func TestABadAnswerChangesNothingNamesItsCauseAndBacksOff(t *testing.T) {
	t.Parallel()
	// beside has a good child too, which must not be made, and lacks the old one, which must stay.
	beside := func(child string) string {
		return fmt.Sprintf(`{"status": {"bad": true}, "children": [%s, %s]}`, encode(configMap("new", nil)), child)
	}
	child := func(yaml string) string { return beside(encode(parse("%s", yaml))) }
	for name, bad := range map[string]struct {
		answer any
		cause  string
	}{
		"not JSON":             {"<html>", "not JSON"},
		"cut short":            {`{"children": [`, "not JSON"},
		"two values":           {`{} {}`, "not JSON"},
		"empty":                {"", "the answer is empty"},
		"null":                 {"null", "not a JSON object"},
		"a list":               {"[]", "not a JSON object"},
		"status a string":      {`{"status": "ok"}`, "status cannot be a JSON string"},
		"finalized a string":   {`{"finalized": "yes"}`, "finalized cannot be a JSON string"},
		"children a string":    {`{"children": "none"}`, "children is a string, not a list"},
		"children a bare map":  {`{"children": {}}`, "children is an empty object"},
		"children echoed":      {`{"children": {"ConfigMap.v1": {}}}`, "children should be a list"},
		"children a stray map": {`{"children": {"errors": []}}`, `its key "errors"`},
		"a null child":         {beside("null"), "children[1] is null"},
		"no name":              {child(`{apiVersion: v1, kind: ConfigMap, metadata: {generateName: x-}}`), "children[1]: it needs apiVersion, kind and metadata.name"},
		"no metadata":          {child(`{apiVersion: v1, kind: ConfigMap, metadata: 3}`), "children[1]: it needs"},
		"a path for a name":    {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ../x}}`), "a name that no object can have"},
		"a number in labels":   {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {k: 1}}}`), "labels"},
		"a number in data":     {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {k: 1}}`), `ConfigMap x: data cannot hold a JSON number at "k"`},
		"an undeclared kind":   {child(`{apiVersion: v1, kind: Secret, metadata: {name: x}}`), "Secret x of v1 is of an undeclared kind"},
		"another namespace":    {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: far}}`), "is in namespace far"},
		"cluster-scoped":       {child(`{apiVersion: v1, kind: Namespace, metadata: {name: x}}`), "is cluster-scoped"},
		"a duplicate":          {beside(encode(configMap("new", nil))), "ConfigMap new is in the answer twice"},
		"not selected":         {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {controller-uid: other}}}`), "do not match the parent's selector"},
		"another's":            {child(`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, ownerReferences: [{uid: u, controller: true}]}}`), "names another object as its controller"},
		"too large":            {`{"pad": "` + strings.Repeat("x", 4096) + `"}`, "over the limit of 4096 bytes"},
		"said to be too large": {reply{200, http.Header{"Content-Length": {"5000"}}, "{}"}, "over the limit of 4096 bytes"},
		"500":                  {reply{code: 500, body: "KeyError: spec"}, `HTTP status 500, and only 200 counts: "KeyError: spec"`},
		"201":                  {reply{code: 201, body: "{}"}, "HTTP status 201"},
		"304 unasked":          {reply{code: 304}, "HTTP status 304"},
		"429 with no time":     {reply{code: 429}, "HTTP status 429"},
		"a hook that raises":   {io.EOF, "closed the connection without an answer; see its log"},
		"a hang":               {nil, "no answer within 10s"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.options.Hooks.MaxAnswer = 4096
				w.hook("sync", mirror)
				w.composite(generated, childResources(configMaps("InPlace"), `{apiVersion: v1, resource: namespaces}`), onlySync)
				w.thing("a", "data: {k: old}")
				if w.answer("sync", bad.answer); bad.answer == nil {
					w.hook("sync", hang)
				}
				w.forget()
				w.set("data", object{"k": "new"})
				w.env.Advance(time.Minute)

				equal(w, "requests", w.requests(), []string{})
				if calls := len(w.called("sync")); calls < 4 || calls > 20 {
					w.Errorf("the hook was called %d times in a minute, which is no backoff", calls)
				}
				contains(w, "the Event", w.events("SyncError"), "Thing: Controller test: the sync hook at http://hook.test/sync failed: ", bad.cause)
				contains(w, "the controller's status", w.ready().Reason+" "+w.ready().Message, "HookFailing for Thing "+w.env.Namespace()+"/a, the sync hook", bad.cause)

				w.hook("sync", mirror)
				w.env.Advance(2 * time.Minute)
				equal(w, "data once the hook is mended", w.configMap("child").Data["k"], "new")
				equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
			}, ktest.Retries(0))
		})
	}
}

func TestStrictDecodingRefusesUnknownAndRepeatedFields(t *testing.T) {
	t.Parallel()
	for hook, strict := range map[string]bool{
		`webhook: {url: "http://hook.test/sync"}`:                                             false,
		`webhook: {url: "http://hook.test/sync", responseUnMarshallMode: strict}`:             true,
		`webhook: {url: "http://hook.test/sync"}, version: v2`:                                true,
		`webhook: {url: "http://hook.test/sync", responseUnMarshallMode: loose}, version: v2`: false,
	} {
		run(t, func(w *world) {
			w.hook("sync", func(c call) any { return c.spec("answer") })
			w.composite(generated, "hooks: {sync: {"+hook+"}}")
			// Names are case-sensitive, and a byte order mark is passed over.
			unknown := w.thing("a", `answer: "\uFEFF{\"Status\": {\"k\": 1}}\r\n"`)
			w.thing("b", `answer: '{"status": {}, "status": {}}'`)
			if strict {
				contains(w, hook, w.events("SyncError"), `unknown field "Status"`, `duplicate field "status"`)
			} else {
				equal(w, hook, w.events("SyncError"), "")
				equal(w, "status", unknown.Object["status"], any(object{"observedGeneration": int64(1)}))
			}
		})
	}
}

func TestRetryAfterIsObeyedWithoutAnEvent(t *testing.T) {
	t.Parallel()
	for _, header := range []func() string{func() string { return "30" }, func() string { return time.Now().Add(30 * time.Second).UTC().Format(http.TimeFormat) }} {
		run(t, func(w *world) {
			w.hook("sync", func(call) any { return reply{code: 429, header: http.Header{"Retry-After": {header()}}} })
			w.composite(generated, onlySync)
			w.thing("a", "")
			w.env.Advance(28 * time.Second)
			equal(w, "calls before the time", len(w.called("sync")), 1)
			w.env.Advance(3 * time.Second)
			equal(w, "calls after it", len(w.called("sync")), 2)
			equal(w, "Events", w.events("SyncError"), "")
			equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
		})
	}
}

func TestAnAnswerWithAnETagIsActedOnAgainUntilItExpires(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusNotModified, http.StatusPreconditionFailed} {
		run(t, func(w *world) {
			w.hook("sync", func(c call) any {
				name := at(c.body, "parent", "metadata", "name").(string)
				if c.Header.Get("If-None-Match") == name {
					return reply{code: code}
				}
				return reply{200, http.Header{"Etag": {name}}, encode(wanting(configMap(name, nil)))}
			})
			// Upstream does not start without cacheCleanupSeconds here.
			w.composite(generated, childResources(configMaps("")), `hooks: {sync: {webhook: {url: "http://hook.test/sync", etag: {enabled: true, cacheTimeoutSeconds: 60}}}}`)
			w.thing("a", "")
			w.thing("b", "")
			w.forget()
			ktest.Delete[*corev1.ConfigMap](w.env, "a")
			equal(w, "the tag", w.called("sync")[0].Header.Get("If-None-Match"), "a")
			equal(w, "children", names[*corev1.ConfigMap](w), []string{"a", "b"})
			w.env.Advance(61 * time.Second)
			w.forget()
			w.set("k", "v")
			equal(w, "the tag after its time", w.called("sync")[0].Header.Get("If-None-Match"), "")

			w.redefine(generated, childResources(configMaps("")), onlySync)
			w.set("k", "again")
			equal(w, "the tag where ETags are off", w.last("sync").Header.Get("If-None-Match"), "")
		})
	}
}

func TestOneSlowHookHoldsUpNoOtherController(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("slow", hang)
		w.hook("sync", mirror)
		w.define(api.DecoratorKind, "slow", allThings, `hooks: {sync: {webhook: {url: "http://hook.test/slow", timeout: 1h}}}`)
		w.composite(generated, childResources(configMaps("")), onlySync)
		began := time.Now()
		w.env.Together(func() {
			for i := range 20 { // More than there are workers.
				w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, namespace: n%d}}`, i)
			}
			time.Sleep(time.Second)
			equal(w, "children after a second", len(names[*corev1.ConfigMap](w)), 20)
			ktest.Delete[decorator](w.env, "slow")
		})
		if waited := time.Since(began); waited > time.Minute || len(w.called("slow")) == 0 {
			w.Errorf("the slow controller made %d calls, and took %v to stop", len(w.called("slow")), waited)
		}
	})
}

func TestEventsAboutAParentAreLimited(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.options.Parents.EventsBurst = 3
		w.hook("sync", func(call) any { return reply{code: 500, body: time.Now().String()} })
		w.composite(generated, onlySync)
		w.thing("a", "")
		w.env.Advance(time.Minute)
		equal(w, "Events", strings.Count(w.events("SyncError"), "HTTP status 500"), 3)
	}, ktest.Retries(0), ktest.Without(ktest.Idempotence))
}

func TestARedirectIsFollowedOnlyIfItKeepsTheRequest(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		moved := func(code int) reply { return reply{code: code, header: http.Header{"Location": {"/moved"}}} }
		w.hook("moved", func(c call) any {
			if c.Method == http.MethodGet {
				return `{"healthy": true}`
			}
			return mirror(c)
		})
		w.answer("sync", moved(http.StatusPermanentRedirect))
		w.composite(generated, childResources(configMaps("")), onlySync)
		w.thing("a", "")
		for _, code := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther} {
			w.answer("sync", moved(code))
			w.set("k", int64(code))
			equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
			contains(w, "the Event", w.events("SyncError"), fmt.Sprint("HTTP status ", code))
		}
		w.answer("moved", moved(http.StatusTemporaryRedirect))
		w.answer("sync", moved(http.StatusTemporaryRedirect))
		w.set("k", "circle")
		contains(w, "the Event", w.events("SyncError"), "HTTP status 307")
		w.hook("sync", mirror)
		w.set("k", "mended")
	}, ktest.Retries(0))
}

func TestNoMessageQuotesABodyThatMayHoldASecret(t *testing.T) {
	t.Parallel()
	secret := parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: hunter22}}`)
	run(t, func(w *world) {
		w.answer("sync", reply{code: http.StatusCreated, body: encode(wanting(secret))})
		w.composite(generated, childResources(rule("v1", "secrets", "InPlace")), onlySync)
		w.thing("a", "")
		w.answer("sync", wanting(secret))
		w.set("k", "good")
		w.hook("sync", func(c call) any { // As a framework does that validates requests.
			return reply{code: http.StatusUnprocessableEntity, body: "bad input: " + encode(at(c.body, "children", "Secret.v1", "s", "data"))}
		})
		w.set("k", "bad")
		said := w.events("SyncError") + w.ready().Message + strings.Join(w.env.Logs(), "\n")
		if contains(w, "the messages", said, "HTTP status 201", "HTTP status 422"); strings.Contains(said, "hunter22") {
			w.Error(said)
		}
	}, ktest.Retries(0))
}

func TestTheLogTellsOfAMisspeltKeyOnceAndOfEachChildThatGoes(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.answer("customize", `{"related": []}`)
		w.composite(generated, childResources(configMaps("")), customized("v1", "v1"))
		w.thing("a", "")
		w.answer("customize", "{}")
		w.answer("sync", `{"children": [], "childern": []}`)
		w.set("k", "v")
		log := strings.Join(w.env.Logs(), "\n")
		for _, text := range []string{"childern", `\"related\"`, "Deleting a child"} {
			equal(w, "lines with "+text, strings.Count(log, text), 1)
		}
	})
}
