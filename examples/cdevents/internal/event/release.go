package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Release is a release of the CDEvents specification.
type Release string

// The releases that an event can be written in.
const (
	V041 Release = "0.4.1"
	V051 Release = "0.5.1"
)

// tool prefixes the subjects of custom events.
const tool = "evenkeel"

// ParseRelease refuses a release that is not supported.
func ParseRelease(text string) (Release, error) {
	if r := Release(text); r == V041 || r == V051 {
		return r, nil
	}
	return "", fmt.Errorf("%.40q is not supported: want %s or %s", text, V051, V041)
}

// Message is a CDEvent, with the attributes that CloudEvents repeats around it.
type Message struct {
	ID, Source, Type, Subject, Time string
	// Body is one line of JSON, without a line end.
	Body []byte
}

type document struct {
	Context    context         `json:"context"`
	Subject    subject         `json:"subject"`
	CustomData json.RawMessage `json:"customData,omitempty"`
}

type context struct {
	SpecVersion Release `json:"specversion,omitempty"`
	Version     Release `json:"version,omitempty"`
	ID          string  `json:"id"`
	Source      string  `json:"source"`
	Type        string  `json:"type"`
	Timestamp   string  `json:"timestamp"`
}

type subject struct {
	ID      string  `json:"id"`
	Type    string  `json:"type,omitempty"`
	Content content `json:"content"`
}

type content struct {
	Description string    `json:"description,omitempty"`
	Environment reference `json:"environment"`
	Service     reference `json:"service,omitzero"`
	ArtifactID  string    `json:"artifactId,omitempty"`
}

type reference struct {
	ID string `json:"id"`
}

// Encode writes e in release r. The result depends on nothing else.
func (r Release) Encode(e Event) (Message, error) {
	m := Message{ID: e.ID, Source: e.Source, Subject: e.Subject, Time: e.Time.UTC().Format(time.RFC3339)}
	subjectType, _, _ := strings.Cut(string(e.Type), ".")
	switch {
	case e.Type == Started || e.Type == Scaled:
		m.Type, subjectType = "dev.cdeventsx."+tool+"-"+string(e.Type)+".0.1.0", tool+"-"+subjectType
	case r == V041:
		m.Type = "dev.cdevents." + string(e.Type) + ".0.2.0"
	default:
		m.Type = "dev.cdevents." + string(e.Type) + ".0.3.0"
	}
	doc := document{
		Context:    context{ID: m.ID, Source: m.Source, Type: m.Type, Timestamp: m.Time},
		Subject:    subject{ID: m.Subject, Content: content{e.Description, reference{e.Environment}, reference{e.Service}, e.Artifact}},
		CustomData: e.Data,
	}
	if r == V041 {
		doc.Context.Version, doc.Subject.Type = r, subjectType
	} else {
		doc.Context.SpecVersion = r
	}
	var err error
	m.Body, err = Marshal(doc)
	return m, err
}

// Marshal is json.Marshal, but leaves the ampersand of a package URL readable.
func Marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
