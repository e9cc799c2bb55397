package events

import (
	"hash/maphash"

	"k8s.io/apimachinery/pkg/types"
)

// Subject is the object that an Event is about.
type Subject struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
}

// Event is one occurrence to report. Equal Events become one Kubernetes Event with a count.
type Event struct {
	Controller            string
	Subject               Subject
	Type, Reason, Message string
}

// id is a hash that stands for a value, so that what is remembered has a fixed size.
type id uint64

// ids are what an Event has in common with others.
type ids struct {
	// exact is the same for equal Events.
	exact id
	// topic is the same for Events that differ only in their messages.
	topic id
	// object is the same for Events of one type that one controller sends about one object.
	// Normal Events therefore never use up the allowance of Warnings.
	object id
}

func (e Event) ids(seed maphash.Seed) ids {
	type part struct {
		within id
		text   string
	}
	object := id(maphash.Comparable(seed, Event{Controller: e.Controller, Subject: e.Subject, Type: e.Type}))
	topic := id(maphash.Comparable(seed, part{object, e.Reason}))
	return ids{exact: id(maphash.Comparable(seed, part{topic, e.Message})), topic: topic, object: object}
}
