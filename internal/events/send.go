package events

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// sendTimeout outlasts the 15 s for which Priority and Fairness can queue a request.
const sendTimeout = 20 * time.Second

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
	Message       string `json:"message"`
}

// send writes s. If it finds the Event of a forgotten series instead, it only returns the count of that.
func (r *Recorder) send(ctx context.Context, s series) (earlier int32, _ error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	namespace, name := cmp.Or(s.Subject.Namespace, metav1.NamespaceDefault), eventName(s.Subject.Name, s.suffix)
	counted := repeats{s.count, s.last.UTC().Format(time.RFC3339), s.Message}
	if s.sent > 0 {
		if err := r.client.Patch(ctx, namespace, name, encode(counted)); !apierrors.IsNotFound(err) { // Events expire.
			return 0, explain("patch", err)
		}
		r.chargeRequest()
	}
	full := event{
		APIVersion: "v1", Kind: "Event", InvolvedObject: s.Subject, Type: s.Type, Reason: s.Reason,
		FirstTimestamp: s.first.UTC().Format(time.RFC3339), ReportingComponent: s.Controller, repeats: counted,
	}
	full.Metadata.Name, full.Source.Component = name, s.Controller
	if err := r.client.Create(ctx, namespace, name, encode(full)); !apierrors.IsAlreadyExists(err) {
		return 0, explain("create", err)
	}
	if s.mayExist {
		var stored event
		r.chargeRequest()
		if err := r.client.Read(ctx, namespace, name, &stored); err != nil || stored.Count > 0 && stored.FirstTimestamp != full.FirstTimestamp {
			return stored.Count, explain("patch", err)
		}
	}
	r.chargeRequest()
	return 0, explain("patch", r.client.Patch(ctx, namespace, name, encode(counted))) // An earlier attempt's response was lost.
}

// chargeRequest counts a further request of one write against the overall limit. The next write waits for it.
func (r *Recorder) chargeRequest() { r.overall.Reserve() }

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
func eventName(subject string, number uint64) string {
	suffix := "." + strconv.FormatUint(number, 16)
	if name := subject + suffix; len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return "event" + suffix
}

func encode[T event | repeats](value T) []byte {
	data, _ := json.Marshal(value) // Strings and numbers always encode.
	return data
}
