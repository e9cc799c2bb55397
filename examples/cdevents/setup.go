// Package cdevents tells a collector what happens to a cluster's Deployments and
// Pods, as CDEvents. It writes to no workload: what it has told, and what it has
// still to tell, is in ConfigMaps in a namespace of its own.
//
// docs/cdevents.md is the manual.
package cdevents

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/deliver"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/detect"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/naming"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/observe"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/sink"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

// uriReference has the characters that RFC 3986 allows. url.Parse takes more.
var uriReference = regexp.MustCompile(`^([-A-Za-z0-9._~:/?#@!$&'()*+,;=]|%[0-9A-Fa-f]{2}){1,256}$`)

// Setup adds the controllers to m, or returns every mistake in s.
func (s *Settings) Setup(m *controller.Manager) error {
	rules, rulesErr := s.rules()
	send, sinkErr := s.sink()
	templates, templatesErr := naming.Parse(s.Templates.Subject, s.Templates.Environment, s.Templates.CustomData)
	deployments, deploymentsErr := selector("deployments", s.Selectors.Deployments)
	pods, podsErr := selector("pods", s.Selectors.Pods)
	release, releaseErr := event.ParseRelease(s.SpecVersion)
	if releaseErr != nil {
		releaseErr = fmt.Errorf("settings.specVersion: %w", releaseErr)
	}
	if err := errors.Join(sinkErr, s.check(), releaseErr, rulesErr, templatesErr, deploymentsErr, podsErr); err != nil {
		return err
	}

	store := record.Store{Namespace: s.StateNamespace, Instance: s.Instance}
	records := controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{Namespaces: []string{store.Namespace}})
	return errors.Join(
		observe.Setup(m, observe.Config{
			Store: store, Records: records, MaxPending: s.Delivery.MaxPending,
			Deployments: deployments, Pods: pods, Rules: rules, Templates: templates,
		}),
		deliver.Setup(m, deliver.Config{
			Store: store, Records: records, MaxPending: s.Delivery.MaxPending,
			Release: release, Send: send, DropRefusedAfter: s.Delivery.DropRefusedAfter,
		}),
	)
}

func (s *Settings) check() error {
	var problems []error
	want := func(ok bool, key string, value any, allowed string) {
		if !ok {
			problems = append(problems, fmt.Errorf("%s: bad value %.80q: want %s", key, fmt.Sprint(value), allowed))
		}
	}
	const label = "up to 63 lower-case letters, digits and hyphens"
	want(len(validation.IsDNS1123Label(s.StateNamespace)) == 0, "state-namespace", s.StateNamespace, label)
	want(len(validation.IsDNS1123Label(s.Instance)) == 0, "settings.instance", s.Instance, label)
	_, err := url.Parse(s.Source)
	want(err == nil && uriReference.MatchString(s.Source), "settings.source", s.Source, "a URI of up to 256 characters, such as https://east.example.com/cdevents")
	t, d := s.Thresholds, s.Delivery
	want(t.Restarts >= 1, "settings.thresholds.restarts", t.Restarts, "1 or more")
	want(t.StableFor >= 0, "settings.thresholds.stableFor", t.StableFor, "0s or more")
	want(d.Timeout > 0 && d.Timeout <= time.Minute, "settings.delivery.timeout", d.Timeout, "more than 0s, and at most 1m")
	want(d.MaxPending >= 1, "settings.delivery.maxPending", d.MaxPending, "1 or more")
	want(d.DropRefusedAfter >= 0, "settings.delivery.dropRefusedAfter", d.DropRefusedAfter, "0s or more")
	for _, key := range slices.Sorted(maps.Keys(s.Templates.CustomData)) {
		want(!detect.Reserved(key), "settings.templates.customData", key, "a key that the program does not set itself")
	}
	return errors.Join(problems...)
}

func (s *Settings) rules() (*detect.Rules, error) {
	on, severity := s.Rules, s.Severities
	rules := &detect.Rules{
		Source: s.Source, AnnounceExisting: s.AnnounceExisting, Thresholds: workload.Thresholds(s.Thresholds),
		Events: map[event.Type]bool{
			event.Deployed: on.Deployed, event.Upgraded: on.Upgraded, event.RolledBack: on.RolledBack, event.Removed: on.Removed,
			event.Started: on.RolloutStarted, event.Scaled: on.Scaled,
		},
		Severity: map[workload.Trouble]string{},
	}
	rule := func(trouble workload.Trouble, on bool, severity string) error {
		if !slices.Contains(detect.Severities(), severity) {
			return fmt.Errorf("settings.severities.%s: bad value %.80q: want one of %s", trouble, severity, strings.Join(detect.Severities(), ", "))
		}
		if on {
			rules.Severity[trouble] = severity
		}
		return nil
	}
	return rules, errors.Join(
		rule(workload.RolloutFailed, on.RolloutFailed, severity.RolloutFailed),
		rule(workload.CrashLoop, on.CrashLoop, severity.CrashLoop),
		rule(workload.OOM, on.OOM, severity.OOM),
		rule(workload.ImagePull, on.ImagePull, severity.ImagePull),
		rule(workload.Restarts, on.Restarts, severity.Restarts),
	)
}

func (s *Settings) sink() (sink.Send, error) {
	switch s.Sink {
	case "":
		return nil, errors.New("there is no sink: give --sink a collector's URL, or - for standard output")
	case "-":
		return sink.Lines(cmp.Or(s.Stdout, io.Writer(os.Stdout))), nil
	}
	return sink.HTTP(sink.Collector{URL: s.Sink, Headers: s.Headers, LookupEnv: os.LookupEnv, Timeout: s.Delivery.Timeout, Transport: s.Transport})
}

// selector returns nil for one that selects all.
func selector(key, text string) (labels.Selector, error) {
	parsed, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("settings.selectors.%s: %w", key, err)
	}
	if parsed.Empty() {
		parsed = nil
	}
	return parsed, nil
}
