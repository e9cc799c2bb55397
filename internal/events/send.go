package events

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

var errBacklog = errors.New("the API server takes Events more slowly than passes make them")

const sendTimeout = 10 * time.Second

// event is the core/v1 Event, spelled out here so that a program with no use for
// k8s.io/api/core does not link it.
type event struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	InvolvedObject Subject `json:"involvedObject"`
	Type           string  `json:"type"`
	Reason         string  `json:"reason"`
	Message        string  `json:"message"`
	FirstTimestamp string  `json:"firstTimestamp"`
	Source         struct {
		Component string `json:"component"`
	} `json:"source"`
	ReportingComponent string `json:"reportingComponent"`
	repeats
}

// repeats has the fields of an event that change when it repeats.
type repeats struct {
	Count         int32  `json:"count"`
	LastTimestamp string `json:"lastTimestamp"`
}

func (r *Recorder) send(ctx context.Context, e Event, s series) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	namespace := cmp.Or(e.Subject.Namespace, metav1.NamespaceDefault)
	counted := repeats{s.count, s.last.UTC().Format(time.RFC3339)}
	if s.sent > 0 {
		if err := r.client.Patch(ctx, namespace, s.name, encode(counted)); !apierrors.IsNotFound(err) { // Events expire.
			return explain("patch", err)
		}
	}
	full := event{
		APIVersion: "v1", Kind: "Event", InvolvedObject: e.Subject, Type: e.Type, Reason: e.Reason, Message: e.Message,
		FirstTimestamp: s.first.UTC().Format(time.RFC3339), ReportingComponent: e.Controller, repeats: counted,
	}
	full.Metadata.Name, full.Source.Component = s.name, e.Controller
	err := r.client.Create(ctx, namespace, s.name, encode(full))
	if apierrors.IsAlreadyExists(err) { // An earlier attempt's response was lost.
		return explain("patch", r.client.Patch(ctx, namespace, s.name, encode(counted)))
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
	suffix := "." + strconv.FormatInt(stamp, 16)
	if name := subject + suffix; len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return "event" + suffix
}

func encode[T event | repeats](value T) []byte {
	data, _ := json.Marshal(value) // Strings and numbers always encode.
	return data
}
