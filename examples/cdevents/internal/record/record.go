// Package record is the stored format: one ConfigMap for each service, which
// holds its state and its outbox.
//
// They share an object so that one write both makes an event and remembers that
// it was made. An event is sent only after that write, and removed by another.
// So a crash can repeat a delivery, but cannot lose an event or change it.
package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

const (
	// version rises with any change that an older program would misread.
	version = "1"

	instanceLabel = "cdevents.evenkeel.dev/instance"
	versionKey    = "version"
	stateKey      = "state"
	sinceKey      = "since"
	eventPrefix   = "event."

	// maxOutboxBytes leaves room under the 1 MiB of a ConfigMap for the largest
	// state, and the largest events that one pass can add.
	maxOutboxBytes = 256 << 10
)

var (
	recordName = regexp.MustCompile(`^([^.]+)\.[^.]+\.[0-9a-f]{16}$`)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// Store is where one installation keeps its ConfigMaps.
type Store struct {
	Namespace string
	// Instance is a DNS label, with which their names begin.
	Instance string
}

// Name returns the name of a service's record.
func (s Store) Name(key workload.Key) string {
	readable := notInName.ReplaceAllString(workload.Cut(key.String(), 80), "-")
	return s.Instance + "." + strings.Trim(readable, "-") + "." + event.NewID(key.Namespace, key.Kind, key.Name)[:16]
}

// Holds reports whether cm is one of the store's records. It goes by the name,
// which no one can edit.
func (s Store) Holds(cm *corev1.ConfigMap) bool {
	match := recordName.FindStringSubmatch(cm.Name)
	return match != nil && match[1] == s.Instance
}

// New returns an empty record for a service.
func (s Store) New(key workload.Key) *corev1.ConfigMap { return s.configMap(s.Name(key)) }

// InstallationName names the ConfigMap that says since when events are told.
func (s Store) InstallationName() string { return s.Instance + ".installation" }

// NewInstallation returns that ConfigMap.
func (s Store) NewInstallation(since time.Time) *corev1.ConfigMap {
	cm := s.configMap(s.InstallationName())
	cm.Data[sinceKey] = since.UTC().Format(time.RFC3339)
	return cm
}

func (s Store) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: map[string]string{instanceLabel: s.Instance}},
		Data:       map[string]string{versionKey: version},
	}
}

// Since reads the installation's ConfigMap.
func Since(cm *corev1.ConfigMap) (since time.Time, err error) {
	err = read(cm, sinceKey, since.UnmarshalText)
	return since, err
}

// Read returns the state in a record.
func (s Store) Read(cm *corev1.ConfigMap) (state State, err error) {
	err = read(cm, stateKey, func(text []byte) error {
		if err := json.Unmarshal(text, &state); err != nil {
			return err
		}
		if s.Name(state.Service) != cm.Name {
			return fmt.Errorf("it is about another service, %q", state.Service)
		}
		return nil
	})
	return state, err
}

// SameState reports whether two versions of a record differ in their outboxes at most.
func SameState(a, b *corev1.ConfigMap) bool {
	return a.Data[versionKey] == b.Data[versionKey] && a.Data[stateKey] == b.Data[stateKey]
}

// Write replaces the state in a record, and adds events to its outbox.
func Write(cm *corev1.ConfigMap, state State, events []event.Event) error {
	next := uint64(0)
	if keys := outbox(cm); len(keys) > 0 {
		last := keys[len(keys)-1]
		if err := read(cm, last, func([]byte) (err error) {
			// After a key of another width, a new event would not be the last, and could replace one.
			if next, err = strconv.ParseUint(strings.TrimPrefix(last, eventPrefix), 10, 64); err == nil && len(last) != len(eventKey(0)) {
				return errors.New("its number does not have ten digits")
			}
			return err
		}); err != nil {
			return err
		}
	}
	for _, e := range events {
		next++
		if err := write(cm, eventKey(next), e); err != nil {
			return err
		}
	}
	return write(cm, stateKey, state)
}

func eventKey(number uint64) string { return fmt.Sprintf("%s%010d", eventPrefix, number) }

// Pending returns how many events wait in a record.
func Pending(cm *corev1.ConfigMap) int { return len(outbox(cm)) }

// Full reports whether a record's outbox may take no more.
func Full(cm *corev1.ConfigMap, maxEvents int) bool {
	keys, size := outbox(cm), 0
	for _, key := range keys {
		size += len(cm.Data[key])
	}
	return len(keys) >= maxEvents || size >= maxOutboxBytes
}

// At returns an event of an outbox, in which the oldest has the index 0, and a
// function that removes it from any version of the record.
func At(cm *corev1.ConfigMap, index int) (e event.Event, remove func(*corev1.ConfigMap), err error) {
	key := outbox(cm)[index]
	stored := cm.Data[key]
	err = read(cm, key, func(text []byte) error {
		if err := json.Unmarshal(text, &e); err != nil {
			return err
		}
		if e.ID == "" || !slices.Contains(event.Types(), e.Type) {
			return errors.New("it has no ID, or an unknown type")
		}
		return nil
	})
	return e, func(cm *corev1.ConfigMap) {
		if cm.Data[key] == stored { // Keys start again once an outbox is empty.
			delete(cm.Data, key)
		}
	}, err
}

func outbox(cm *corev1.ConfigMap) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cm.Data)), func(key string) bool { return !strings.HasPrefix(key, eventPrefix) })
}

// read fails for good, so that what it cannot understand stays as it is.
func read(cm *corev1.ConfigMap, key string, parse func([]byte) error) error {
	if found := cm.Data[versionKey]; found != version {
		return errors.Permanent(fmt.Errorf("ConfigMap %s/%s has format version %.20q, and this program knows only %q; "+
			"run the release that wrote it, or delete it and lose what it holds", cm.Namespace, cm.Name, found, version))
	}
	if err := parse([]byte(cm.Data[key])); err != nil {
		return errors.Permanent(fmt.Errorf("cannot read key %s of ConfigMap %s/%s: %w; mend it, or delete the ConfigMap and lose what it holds",
			key, cm.Namespace, cm.Name, err))
	}
	return nil
}

func write[T State | Refusal | event.Event](cm *corev1.ConfigMap, key string, value T) error {
	text, err := event.Marshal(value)
	cm.Data[key] = string(text)
	return err
}
