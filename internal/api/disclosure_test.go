package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// talkative is a server that gives one answer to every request, with a warning.
type talkative struct {
	code              int
	contentType, body string
}

func (s talkative) RoundTrip(req *http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {s.contentType}, "Warning": {`299 - "hunter2 is weak"`}}
	return &http.Response{StatusCode: s.code, Header: header, Body: io.NopCloser(strings.NewReader(s.body)), Request: req}, nil
}

func TestNothingThatAServerSaysOfASecretGivesAValueAway(t *testing.T) {
	const (
		json   = "application/json"
		broken = `{"metadata":{"name":"a"},"data":{"k":[7777777]}}`
		status = `{"apiVersion":"v1","kind":"Status","status":"Failure","code":400,"reason":"hunter2 is weak","message":"admission webhook \"w\" denied the request: hunter2 is weak",` +
			`"details":{"causes":[{"reason":"hunter2","message":"hunter2","field":"hunter2"}]}}`
	)
	for _, server := range []talkative{
		{400, json, status}, {200, json, status}, {404, json, strings.Replace(status, "400", "404", 1)},
		{502, "text/plain", "cannot forward hunter2"}, {500, json, `{"data":{"k":"hunter2"}}`}, {200, json, `["hunter2"]`},
		{200, json, broken}, {200, json, `{"items":[` + broken + `]}`},
		{200, json, `{"type":"ADDED","object":` + broken + "}\n"}, {200, json, `{"type":"ERROR","object":` + status + "}\n"}, {200, json, `{"type":"hunter2"}` + "\n"},
	} {
		var told strings.Builder
		log := funcr.New(func(_, line string) { told.WriteString(line + "\n") }, funcr.Options{Verbosity: 20})
		client, err := NewClient(&rest.Config{Host: "http://server", Transport: server}, log, Guard{Before: func(context.Context, bool) error { return nil }, After: func(*http.Request, int, time.Duration) {}})
		if err != nil {
			t.Fatal(err)
		}
		r, err := client.Resource(reflect.TypeFor[*corev1.Secret](), corev1.AddToScheme)
		if err != nil {
			t.Fatal(err)
		}
		r.info.Store(&Info{Resource: schema.GroupResource{Resource: "secrets"}, Namespaced: true})
		tell := func(obj any, err error) {
			if undecodable, ok := obj.(*Undecodable); ok {
				err = undecodable.Err
			} else if status, ok := obj.(*metav1.Status); ok {
				err = apierrors.FromObject(status)
			}
			fmt.Fprintln(&told, err)
			for cause := err; cause != nil; cause = errors.Unwrap(cause) {
				if status, ok := cause.(apierrors.APIStatus); ok {
					fmt.Fprintln(&told, status.Status().Reason, status.Status().Message, status.Status().Details)
				}
			}
		}
		ctx, key := t.Context(), object.Key{Namespace: "n", Name: "a"}
		obj, _, err := r.Get(ctx, key)
		tell(obj, err)
		tell(r.Create(ctx, &corev1.Secret{Data: map[string][]byte{"k": []byte("hunter2")}}, "m"))
		tell(r.Patch(ctx, key, "", types.MergePatchType, []byte(`{"stringData":{"k":"hunter2"}}`), "m"))
		tell(r.Delete(ctx, key, metav1.DeleteOptions{}))
		tell(r.List(ctx, Collection{}, func(obj object.Object) { tell(obj, nil) }))
		w, err := r.Watch(ctx, Collection{}, metav1.ListOptions{}, nil)
		if tell(nil, err); err == nil {
			for event := range w.ResultChan() {
				tell(event.Object, nil)
			}
		}
		if text := told.String(); strings.Contains(text, "hunter") || strings.Contains(text, "7777777") || server.contentType == json && !strings.Contains(text, "Warning from") {
			t.Errorf("with %v:\n%s", server, text)
		}
	}
}

func TestARedactedMessageKeepsTheFieldAndTheReason(t *testing.T) {
	for text, want := range map[string]string{
		`secrets "a" not found`: "",
		`admission webhook "w" denied the request: token "hunter2" is invalid`:                                                            `admission webhook "w" denied the request: [withheld]`,
		`secrets is forbidden: User "system:serviceaccount:n:a" cannot list resource "secrets" in API group "" at the cluster scope`:      "",
		`secrets "a" is forbidden: exceeded quota: q, requested: secrets=1, used: secrets=2, limited: secrets=2`:                          "",
		`Secret "a" is invalid: [type: Invalid value: "x": field is immutable, data[tls.crt]: Required value]`:                            `Secret "a" is invalid: [type: Invalid value: [withheld]: field is immutable, data[tls.crt]: Required value]`,
		`patch: Invalid value: "{\"k\":\"Unauthorized` + strings.Repeat("x", 1<<20) + `\"}": illegal base64 data at input byte 2`:         `patch: Invalid value: [withheld]: illegal base64 data at input byte 2`,
		`failed to create typed patch object (n/a; /v1, Kind=Secret): .data.k: expected string, got &value.valueUnstructured{Value:1234}`: `failed to create typed patch object [withheld] .data.k: expected string [withheld]`,
		`admission webhook "w.example.com" denied the request: hunter2 is weak`:                                                           `admission webhook "w.example.com" denied the request: [withheld]`,
	} {
		if got := redact(text); got != cmp.Or(want, text) {
			t.Errorf("%.200s\nbecomes %.200s", text, got)
		}
	}
}
