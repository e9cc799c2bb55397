package cdevents

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/cdevents/sdk-go/pkg/api"
	v04 "github.com/cdevents/sdk-go/pkg/api/v04"
	v05 "github.com/cdevents/sdk-go/pkg/api/v05"
	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	purl "github.com/package-url/packageurl-go"
)

var parsers = map[string]func([]byte) (api.CDEventV04, error){
	"0.4.1": v04.NewFromJsonBytes,
	"0.5.1": v05.NewFromJsonBytes,
}

// validate checks a body against one release.
func validate(release string, body []byte) (api.CDEventV04, error) {
	event, err := parsers[release](body)
	if err != nil {
		return nil, err
	}
	if err := api.Validate(event); err != nil {
		return nil, err
	}
	// Validate sees the SDK's structs, which have dropped any unknown field.
	_, schema, err := event.GetSchema()
	if err != nil {
		return nil, err
	}
	var raw any
	if err := json.Unmarshal(body, &raw); err != nil {
		return nil, err
	}
	return event, schema.Validate(raw)
}

// receive reads a request as a CloudEvents receiver would, and holds it to the binding.
func receive(release string, r *http.Request) (predicate string, body []byte, err error) {
	message := cehttp.NewMessageFromHttpRequest(r)
	if encoding := message.ReadEncoding(); encoding != binding.EncodingBinary {
		return "", nil, fmt.Errorf("the encoding is %v, want binary", encoding)
	}
	envelope, err := binding.ToEvent(r.Context(), message)
	if err != nil {
		return "", nil, err
	}
	if err := envelope.Validate(); err != nil {
		return "", nil, err
	}
	event, err := validate(release, envelope.Data())
	if err != nil {
		return "", nil, fmt.Errorf("%w in %s", err, envelope.Data())
	}
	// GetType has a placeholder for a custom event.
	var typed struct {
		Context struct{ Type api.CDEventType }
	}
	if err := json.Unmarshal(envelope.Data(), &typed); err != nil {
		return "", nil, err
	}
	got := [...]string{envelope.SpecVersion(), envelope.DataContentType(), envelope.ID(), envelope.Source(), envelope.Type(), envelope.Subject(), envelope.Time().Format(time.RFC3339Nano)}
	want := [...]string{"1.0", "application/json", event.GetId(), event.GetSource(), typed.Context.Type.String(), event.GetSubjectId(), event.GetTimestamp().Format(time.RFC3339Nano)}
	if got != want {
		return "", nil, fmt.Errorf("the headers say %q, want %q", got, want)
	}
	return typed.Context.Type.Predicate, envelope.Data(), nil
}

// artifact parses the artifactId of a body.
func artifact(body []byte) (purl.PackageURL, error) {
	var event struct {
		Subject struct{ Content struct{ ArtifactID string } }
	}
	if err := json.Unmarshal(body, &event); err != nil {
		return purl.PackageURL{}, err
	}
	return purl.FromString(event.Subject.Content.ArtifactID)
}
