package cache

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestAListOfEverythingLooksAtNoLabels(t *testing.T) {
	w, looks, meta := newWorld(), 0, member(0)
	meta.ResourceVersion = "1000"
	w.partition.Event(&Entry{Object: &watchedMeta{metav1.PartialObjectMetadata{ObjectMeta: meta}, &looks}}, false)
	looks = 0
	if found := len(w.List("", nil, Interest{})) + len(w.List("default", labels.Everything(), Interest{})); found != 2 || looks > 0 {
		t.Errorf("two lists found %d objects, with %d looks at labels", found, looks)
	}
}
