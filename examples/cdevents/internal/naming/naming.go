// Package naming runs the user's templates over a service.
package naming

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// These bound the size of an event.
const (
	maxKeys  = 32
	maxKey   = 63
	maxValue = 256
)

// Templates names services.
type Templates struct {
	subject, environment *template.Template
	data                 map[string]*template.Template
}

// service is what a template sees.
type service struct {
	Namespace, Kind, Name string
	Labels, Annotations   map[string]string
}

// Parse compiles the templates, and tries them out. An empty one stands for the default.
func Parse(subject, environment string, data map[string]string) (*Templates, error) {
	if len(data) > maxKeys {
		return nil, fmt.Errorf("settings.templates.customData has %d keys, and the limit is %d", len(data), maxKeys)
	}
	var problems []error
	parse := func(name, text string) *template.Template {
		t, err := template.New("settings.templates." + name).Option("missingkey=zero").Parse(text)
		if err == nil {
			const sample = "a-sample-that-is-long-enough-to-be-sliced"
			_, err = render(t, service{Namespace: sample, Kind: workload.DeploymentKind, Name: sample})
		}
		// Other failures, such as slicing a label, may be the sample's fault.
		if t == nil || err != nil && !strings.Contains(err.Error(), "error calling") {
			problems = append(problems, fmt.Errorf("%w; a template sees .Namespace, .Kind, .Name, .Labels and .Annotations", err))
		}
		return t
	}
	t := &Templates{parse("subject", subject), parse("environment", environment), map[string]*template.Template{}}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == "" || len(key) > maxKey {
			return nil, fmt.Errorf("settings.templates.customData: the key %.80q must have 1 to %d bytes", key, maxKey)
		}
		t.data[key] = parse("customData."+key, data[key])
	}
	return t, errors.Join(problems...)
}

// Name returns the names of a service, whose labels and annotations are obj's.
// They are usable even after an error: what fails, or is empty, gets its default.
func (t *Templates) Name(key workload.Key, obj metav1.Object) (record.Names, error) {
	var problems []error
	run := func(t *template.Template) string {
		text, err := render(t, service{key.Namespace, key.Kind, key.Name, obj.GetLabels(), obj.GetAnnotations()})
		if err == nil && len(text) > maxValue {
			text, err = "", fmt.Errorf("%s gives %d bytes, and the limit is %d", t.Name(), len(text), maxValue)
		}
		problems = append(problems, err)
		return text
	}
	names := record.Names{Subject: cmp.Or(run(t.subject), key.String()), Environment: cmp.Or(run(t.environment), key.Namespace)}
	for name, template := range t.data {
		if text := run(template); text != "" {
			if names.Data == nil {
				names.Data = map[string]string{}
			}
			names.Data[name] = text
		}
	}
	return names, errors.Join(problems...)
}

func render(t *template.Template, s service) (string, error) {
	var text strings.Builder
	if err := t.Execute(&text, s); err != nil {
		return "", err
	}
	// JSON would replace invalid bytes, and the stored names would never equal these.
	return strings.TrimSpace(strings.ToValidUTF8(text.String(), "")), nil
}
