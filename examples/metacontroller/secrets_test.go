package metacontroller_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// tellsWithout checks that the host has told of a failure, and nowhere of a value.
func (w *world) tellsWithout(failure, value string) {
	w.Helper()
	contains(w, "the Event", w.events("SyncError"), failure)
	said := encode(w.env.Events()) + encode(ktest.List[composite](w.env)) + encode(ktest.List[decorator](w.env)) + strings.Join(w.env.Logs(), "\n")
	for _, spelling := range []string{value, base64.StdEncoding.EncodeToString([]byte(value))} {
		if i := strings.Index(said, spelling); i >= 0 {
			w.Errorf("a message has %s: %s", spelling, said[max(0, i-200):i+len(spelling)])
		}
	}
}

func secretOf(name, password string) object {
	return parse(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {password: %q}}`, name, password)
}

func TestNoMessageQuotesAHookThatFailsOverItsFirstSecret(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", reply{code: http.StatusInternalServerError, body: "cannot CREATE USER with hunter22"})
		w.composite(generated, childResources(rule("v1", "secrets", "InPlace")), onlySync)
		w.thing("a", "")
		w.tellsWithout("HTTP status 500", "hunter22")
	}, ktest.Retries(0))
}

func TestNoMessageQuotesAHookThatRepeatsItsCredentials(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			return reply{code: http.StatusUnauthorized, body: "bad " + c.Header.Get("Authorization")}
		})
		w.create("%s", encode(secretOf("s", "hunter22")))
		w.composite(generated, `hooks: {sync: {webhook: {url: "http://hook.test/sync", authorization: {secretRef: {name: s, key: password, namespace: `+w.env.Namespace()+`}}}}}`)
		w.thing("a", "")
		w.tellsWithout("HTTP status 401", "hunter22")
	}, ktest.Retries(0))
}

func TestNoMessageQuotesAValueOfABadAnswer(t *testing.T) {
	t.Parallel()
	for value, answer := range map[string]string{
		"71e9999":   `{"attachments": [{"apiVersion": "v1", "kind": "Secret", "stringData": {"password": 71e9999}}]}`,
		"72e9999":   `{"status": {"password": 72e9999}}`,
		"'Z'":       `{"attachments": [{"stringData": {"password": Zebra}}]}`,
		"hunter 22": `{"labels": {"password": "hunter 22"}}`,
	} {
		run(t, func(w *world) {
			w.answer("sync", answer)
			w.define(api.DecoratorKind, "test", allThings, onlySync)
			w.start()
			w.thing("a", "")
			w.tellsWithout("the sync hook", value)
		}, ktest.Retries(0))
	}
}

// quoting is admission that refuses each write to an object of a kind, and repeats it.
func quoting(kind string, refuses func(apiserver.Change) bool) ktest.Option {
	return ktest.Admit(func(_ context.Context, change apiserver.Change) error {
		if change.After != nil && change.After.GetKind() == kind && refuses(change) {
			return fmt.Errorf("policy forbids %v", change.After.Object["data"])
		}
		return nil
	})
}

func TestNoMessageHasASecretThatAHookCopiedIntoARefusedChild(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"related", "answer"} {
		run(t, func(w *world) {
			children := []any{configMap("child", object{"url": "postgres://app:hunter22@db"})}
			if w.answer("customize", "{}"); source == "related" {
				w.answer("customize", `{"relatedResources": [{"apiVersion": "v1", "resource": "secrets"}]}`)
				w.create("%s", encode(secretOf("s", "hunter22\n")))
			} else {
				children = append(children, secretOf("s", "hunter22"))
			}
			w.answer("sync", wanting(children...))
			w.composite(generated, childResources(configMaps(""), rule("v1", "secrets", "InPlace")), customized("v1", "v1"))
			w.thing("a", "")
			w.tellsWithout("policy forbids", "hunter22")
		}, ktest.Retries(0), quoting("ConfigMap", func(apiserver.Change) bool { return true }))
	}
}

func TestNoMessageQuotesTheRefusalOfASecretsDryRun(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.upstreamWrites("server-side-apply", "", w.thing("a", ""), secretOf("s", "old"))
		w.answer("sync", wanting(secretOf("s", "p?d")))
		w.composite(generated, childResources(rule("v1", "secrets", "Recreate")), onlySync)
		w.tellsWithout("cannot find out whether Secret s differs", "p?d")
	}, ktest.Retries(0), quoting("Secret", func(change apiserver.Change) bool { return change.Before != nil }))
}
