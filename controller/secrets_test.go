package controller_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// No request below sends storedValue. The others are sent.
const storedValue, sentValue, sentNumber = "hunter2-stored", "swordfish-sent", "918273645"

// wantNoSecret looks for the start of each value, in every spelling.
func wantNoSecret(t testing.TB, where, text string) {
	t.Helper()
	for _, value := range []string{storedValue, sentValue, sentNumber} {
		start := []byte(value[:6])
		for _, spelling := range []string{
			string(start), base64.StdEncoding.EncodeToString(start), hex.EncodeToString(start), fmt.Sprintf("% x", start[:4]),
			strings.Trim(fmt.Sprintf("%d", start), "[]"), strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%#v", start), "[]byte{"), "}"),
		} {
			if strings.Contains(text, spelling) {
				t.Errorf("%s has %s as %q: %.900s", where, value, spelling, text)
				return
			}
		}
	}
}

// everythingIn returns all that a caller can get out of err.
func everythingIn(err error) (text string) {
	for ; err != nil; err = errors.Unwrap(err) {
		text += fmt.Sprintf("%v\n%#v\n", err, err)
		if status, ok := err.(apierrors.APIStatus); ok {
			text += fmt.Sprintf("%+v\n", status.Status().Details)
		}
	}
	return text
}

func secretFrom(t testing.TB, namespace, name, members string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	noError(t, utiljson.Unmarshal([]byte(members), &u.Object))
	u.SetNamespace(namespace)
	u.SetName(name)
	return u
}

func storeSecret(r *rig) *corev1.Secret {
	return ktest.Create(r.Env, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "db", Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{"password":"` + storedValue + `"}}`}},
		StringData: map[string]string{"password": storedValue},
	})
}

func TestNoRefusalOfASecretQuotesAValue(t *testing.T) {
	spelled := strings.NewReplacer("SENT64", base64.StdEncoding.EncodeToString([]byte(sentValue)), "SENT", sentValue, "NUMBER", sentNumber).Replace
	bodies := []string{
		`{"data":{"k":"SENT"}}`, `{"data":{"k":NUMBER}}`, `{"data":{"k":["SENT"]}}`, `{"data":{"k":[NUMBER]}}`, `{"data":{"k":{"v":"SENT"}}}`, `{"data":"SENT"}`, `{"data":["SENT"]}`,
		`{"stringData":{"k":NUMBER}}`, `{"stringData":{"k":NUMBER.5}}`, `{"stringData":{"k":true,"l":"SENT"}}`, `{"stringData":{"k":{"v":"SENT"}}}`, `{"stringData":["SENT"]}`,
		`{"stringData":{"bad key":"SENT"}}`, `{"stringData":{"k":"SENT"},"immutable":"SENT"}`, `{"stringData":{"k":"SENT"},"type":5}`, `{"spec":{"k":"SENT"}}`,
		`{"type":"kubernetes.io/dockerconfigjson","stringData":{".dockerconfigjson":"SENT"}}`, `{"type":"kubernetes.io/dockercfg","stringData":{".dockercfg":"NUMBER"}}`,
		`{"type":"kubernetes.io/tls","data":{"tls.key":"SENT64"}}`,
		`{"type":"kubernetes.io/tls","stringData":{"tls.key":"SENT","tls.crt":"-----BEGIN SENT-----\nAAAA\n-----END SENT-----\n"}}`,
		`{"metadata":{"labels":{"a":"b c"}},"stringData":{"k":"SENT"}}`, `{"metadata":{"labels":{"a":1}},"stringData":{"k":"SENT"}}`,
		`{"metadata":{"annotations":{"a":{"password":"SENT"}}}}`, `{"metadata":{"ownerReferences":[{"name":"x"}]},"stringData":{"k":"SENT"}}`,
		`{"data":{"$patch":"SENT"}}`, `{"$retainKeys":"SENT"}`, `{"$setElementOrder/data":["SENT"]}`, `{"kind":"ConfigMap","data":{"k":"SENT64"}}`, `{"kind":null}`, `{"apiVersion":5}`,
		`{"stringData":{"k":"SENT` + strings.Repeat("x", 1<<20) + `"}}`,
	}
	operations := []string{
		`[{"op":"test","path":"/data/password","value":"SENT"}]`, `[{"op":"add","path":"/data/k","value":"SENT"}]`, `[{"op":"SENT"}]`, `["SENT"]`, `[NUMBERx]`,
		`[{"op":"copy","from":"/data/password","path":"/immutable"}]`, `[{"op":"copy","from":"/data","path":"/metadata/name"}]`, `[{"op":"remove","path":"/kind"}]`,
		`[{"op":"copy","from":"/data/password","path":"/type"}]`, `[{"op":"copy","from":"/data","path":"/metadata/labels"}]`, `[{"op":"copy","from":"/data/password","path":"/kind"}]`,
		`[{"op":"copy","from":"/data/password","path":"/metadata/name"}]`, `[{"op":"copy","from":"/data/password","path":"/metadata/uid"}]`,
	}
	onBoth(t, func(t testing.TB, r *rig) {
		db := storeSecret(r)
		var mu sync.Mutex
		var logged strings.Builder
		log := funcr.New(func(_, line string) { mu.Lock(); defer mu.Unlock(); logged.WriteString(line) }, funcr.Options{Verbosity: 20})
		var typed *controller.Kind[*corev1.Secret]
		var untyped *controller.Kind[*unstructured.Unstructured]
		_, stop := r.ownManager(func(next http.RoundTripper) http.RoundTripper { return next }, controller.Options{Logger: log}, func(m *controller.Manager) {
			typed, untyped = controller.Watch[*corev1.Secret](m, corev1.AddToScheme), controller.WatchKind(m, corev1.SchemeGroupVersion.WithKind("Secret"))
		})
		ctx, refusals := logr.NewContext(r.Context(), log), 0
		check := func(what string) func(any, error) {
			return func(_ any, err error) {
				if err != nil {
					refusals++
					wantNoSecret(t, fmt.Sprintf("the error for %.100s", what), everythingIn(err))
				}
			}
		}
		for i, body := range bodies {
			body = spelled(body)
			check("create " + body)(untyped.Create(ctx, secretFrom(t, db.Namespace, fmt.Sprint("new", i), body)))
			check("merge " + body)(typed.Patch(ctx, db, types.MergePatchType, []byte(body)))
			check("strategic " + body)(typed.Patch(ctx, db, types.StrategicMergePatchType, []byte(body)))
			check("untyped merge " + body)(untyped.Patch(ctx, secretFrom(t, db.Namespace, "db", "{}"), types.MergePatchType, []byte(body)))
		}
		for _, body := range operations {
			check(body)(typed.Patch(ctx, db, types.JSONPatchType, []byte(spelled(body))))
		}
		check("a cut patch")(typed.Patch(ctx, db, types.MergePatchType, []byte(spelled(`{"data":{"k":NUMBERe999}}`))))
		check("freezing")(typed.Update(ctx, db, func(s *corev1.Secret) error { s.Immutable = new(true); return nil }))
		_, err := typed.Update(ctx, db, func(s *corev1.Secret) error { s.Data["password"] = []byte(sentValue); return nil })
		check("an update")(nil, err)
		wantError(t, err, "Secret "+db.Namespace+"/db", "data: Forbidden", "immutable")
		equal(t, "it is Invalid, with its cause", apierrors.IsInvalid(err) && apierrors.HasStatusCause(err, metav1.CauseTypeForbidden), true)
		_, err = typed.Patch(ctx, db, types.MergePatchType, []byte(spelled(`{"data":{"k":"SENT"}}`)))
		wantError(t, err, "illegal base64 data")
		check("a get")(typed.Live().Get(ctx, db.Namespace, "db"))
		check("a list")(untyped.Live().List(ctx, controller.Query{Namespace: db.Namespace}))
		check("a delete")(nil, typed.Delete(ctx, db))
		stop()
		equal(t, "most requests are refused", refusals > 3*len(bodies), true)
		for line := range strings.SplitSeq(logged.String(), `"level"=`) {
			wantNoSecret(t, "the log", line)
		}

		r.Start(func(m *controller.Manager) error {
			secrets := controller.WatchKind(m, corev1.SchemeGroupVersion.WithKind("Secret"))
			return r.setup(withConditions(), func(ctx context.Context, w *Widget) error {
				var errs []error
				for i, body := range bodies[:len(bodies)-1] {
					_, _, err := secrets.Apply(ctx, secretFrom(t, w.Namespace, fmt.Sprint("applied", i), spelled(body)))
					check("apply "+body)(nil, err)
					errs = append(errs, err)
				}
				return errors.Permanent(errors.Join(errs...))
			})(m)
		})
		wantNoSecret(t, "Ready", ready(r.create("a")).Message)
		wantNoSecret(t, "the log and Events", fmt.Sprint(r.Logs(), r.Events()))
	})
}

func TestAValueOfASecretThatThePassHasReadReachesNoConditionEventOrLog(t *testing.T) {
	const value = `hunter"2<pw`
	onBoth(t, func(t testing.TB, r *rig) {
		ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"password": []byte(value + "\n")}})
		var secrets *controller.Kind[*corev1.Secret]
		r.Start(r.setup(withConditions(), func(ctx context.Context, _ *Widget) error {
			db, err := secrets.Get(ctx, r.Namespace(), "db")
			if err != nil {
				return err
			}
			password, labelled := strings.TrimSpace(string(db.Data["password"])), configMap("m")
			labelled.Labels = map[string]string{"dsn": "pg://u:" + password + "@db"}
			_, _, err = r.maps.Apply(ctx, labelled)
			reconcile.Warning(ctx, "Refused", "%v", err)
			encoded, _ := json.Marshal(password)
			return errors.Permanent(fmt.Errorf("%w, %s, %s", err, encoded, base64.StdEncoding.EncodeToString(db.Data["password"])))
		}), func(m *controller.Manager) error {
			secrets = controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
			return nil
		})
		c := ready(r.create("a"))
		equal(t, "the reason", c.Reason, "Failed")
		equal(t, "the field is named", strings.Contains(c.Message, "metadata.labels"), true)
		for _, text := range append(r.Logs(), c.Message, r.eventMessages("Refused")) {
			if strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
				t.Errorf("the value is in %q", text)
			}
		}
	})
}

func TestAValueOfASecretIsWithheldAfterUpdateAndInOnGone(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		db := ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"password": []byte("hunter2pw")}})
		var secrets *controller.Kind[*corev1.Secret]
		quote := func(ctx context.Context, _ *Widget) error {
			_, err := secrets.Update(ctx, db, func(s *corev1.Secret) error { return errors.Permanent(fmt.Errorf("bad %s", s.Data["password"])) })
			return err
		}
		r.Start(r.setup(Config{OnGone: func(ctx context.Context, w *Widget) { panic(quote(ctx, w)) }}, quote), func(m *controller.Manager) error {
			secrets = controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
			return nil
		})
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "lines with the value withheld", r.countLogged("bad [withheld]"), 2)
	})
}
