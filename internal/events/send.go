package events

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

var errBacklog = errors.New("the API server takes Events more slowly than passes make them")

const sendTimeout = 10 * time.Second

// send writes the core/v1 Event, spelled out here so that a program with no
// use for k8s.io/api/core does not link it.
func (r *Recorder) send(ctx context.Context, e Event, s series) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	namespace := cmp.Or(e.Subject.Namespace, metav1.NamespaceDefault)
	fields := map[string]any{"count": s.count, "lastTimestamp": metav1.NewTime(s.last)}
	count := r.client.Patch(types.MergePatchType).Namespace(namespace).Resource("events").Name(s.name).Body(encode(fields))
	if s.sent > 0 {
		if err := count.Do(ctx).Error(); !apierrors.IsNotFound(err) { // Events expire.
			return explain("patch", err)
		}
	}
	fields["apiVersion"], fields["kind"] = "v1", "Event"
	fields["metadata"] = map[string]string{"name": s.name}
	fields["involvedObject"] = e.Subject
	fields["type"], fields["reason"], fields["message"] = e.Type, e.Reason, e.Message
	fields["firstTimestamp"] = metav1.NewTime(s.first)
	fields["source"] = map[string]string{"component": e.Controller}
	fields["reportingComponent"] = e.Controller
	err := r.client.Post().Namespace(namespace).Resource("events").SetHeader("Content-Type", "application/json").Body(encode(fields)).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) { // An earlier attempt's response was lost.
		return explain("patch", count.Do(ctx).Error())
	}
	return explain("create", err)
}

func explain(verb string, err error) error {
	switch {
	case err == nil, apierrors.IsNotFound(err), apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return nil // With its namespace gone, no one is left to read it.
	case apierrors.IsForbidden(err):
		return fmt.Errorf(`cannot %s events: %w; grant it with an RBAC rule {apiGroups: [""], resources: [events], verbs: [create, patch]}`, verb, err)
	}
	return fmt.Errorf("cannot %s events: %w", verb, err)
}

// eventName follows client-go's form, where the subject's name allows.
func eventName(subject string, stamp int64) string {
	if name := fmt.Sprintf("%s.%x", subject, stamp); len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return fmt.Sprintf("event.%x", stamp)
}

func encode(fields map[string]any) []byte {
	data, _ := json.Marshal(fields) // Strings, numbers and times always encode.
	return data
}
