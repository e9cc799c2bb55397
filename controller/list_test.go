package controller_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
)

func TestAnUndecodableObjectIsReportedByNameAndCostsOnlyItself(t *testing.T) {
	for name, mode := range map[string]controller.Mode{"full": controller.Full, "on demand": controller.OnDemand, "uncached": controller.Uncached} {
		t.Run(name, func(t *testing.T) {
			onBothSites(t, func(s *site) {
				spoil := func(name string) {
					obj := bareObject("Widget", name)
					obj.Object["spec"] = map[string]any{"size": "large"}
					_, err := s.widgets().Create(s.Context(), obj, metav1.CreateOptions{})
					noError(s, err)
				}
				spoil("listed")
				r := s.replica(controller.Options{Namespaces: []string{s.namespace}})
				k := controller.Watch(r.Manager, widget.AddToScheme, widgetOptions{Mode: mode})
				if mode == controller.Full {
					r.control("c", Config{}, copySize)
				}
				r.start()
				spoil("watched")
				s.create("good")
				list := func() string { return namesOf(k.List(s.Context(), controller.Query{})) }
				s.await("the good one", func() bool { return list() == "good" })
				for _, name := range []string{"listed", "watched"} {
					_, err := k.Get(s.Context(), s.namespace, name)
					wantError(s, err, "/"+name, "does not fit", "spec.size")
					equal(s, name+" is logged", r.logs.count("/"+name, "does not fit") > 0, true)
					s.resize(name, 2)
				}
				s.await("the mended ones", func() bool { return list() == "good listed watched" })
				if mode == controller.Full {
					s.awaitSize("listed", 2)
				}
			})
		})
	}
}

// withoutStreaming answers a streamed list as a server on an old etcd does.
func withoutStreaming() mishap {
	return refusing(http.StatusInternalServerError, "no streaming").at("sendInitialEvents")
}

func TestTheFirstListIsTransformedAsItArrives(t *testing.T) {
	const objects = 520 // More than a page.
	s := realSite(t, &plane)
	for i := range objects {
		_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), teamMap(fmt.Sprint("m", i), "k", "v"), metav1.CreateOptions{})
		noError(s, err)
	}
	// list also returns how much of the responses had been read at each transform.
	list := func(t *testing.T, mode controller.Mode, network mishap) (r *replica, readAt []int64) {
		var read atomic.Int64
		config := rest.CopyConfig(s.config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meteredTransport{next, &read} })
		r = newSite(t, config, s.namespace).replica(controller.Options{Namespaces: []string{s.namespace}})
		if network != nil {
			r.suffer(network)
		}
		k := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{Mode: mode, Transform: func(m *corev1.ConfigMap) {
			m.Data, m.Labels = nil, nil
			readAt = append(readAt, read.Load())
		}})
		r.start()
		maps, err := k.List(t.Context(), controller.Query{})
		noError(t, err)
		equal(t, "objects", len(maps), objects)
		equal(t, "what is left of one", len(maps[0].Data)+len(maps[0].Labels), 0)
		equal(t, "lists that may be stale", r.requests.count("resourceVersion=0"), 0)
		noError(t, r.stop())
		equal(t, "transforms", len(readAt), objects)
		return r, readAt
	}
	for name, mode := range map[string]controller.Mode{"full": controller.Full, "metadata": controller.MetadataOnly} {
		t.Run("paged, "+name, func(t *testing.T) {
			r, readAt := list(t, mode, withoutStreaming())
			equal(t, "pages", r.requests.count("limit=500"), 2)
			equal(t, "the first page is transformed before the second is read", readAt[499] < readAt[500], true)
		})
		t.Run("streamed, "+name, func(t *testing.T) {
			needStreaming(t, s)
			r, readAt := list(t, mode, nil)
			equal(t, "pages", r.requests.count("limit="), 0)
			equal(t, "streams", r.requests.count("sendInitialEvents=true"), 1)
			equal(t, "the first object is transformed before most are read", readAt[0] < readAt[len(readAt)-1]/2, true)
		})
	}
}

// meteredTransport counts the bytes that are read from its responses.
type meteredTransport struct {
	next http.RoundTripper
	read *atomic.Int64
}

func (m meteredTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.next.RoundTrip(req)
	if err == nil {
		resp.Body = meteredBody{resp.Body, m.read}
	}
	return resp, err
}

type meteredBody struct {
	io.ReadCloser
	read *atomic.Int64
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read.Add(int64(n))
	return n, err
}

// needStreaming skips the test if the server cannot stream a list, unless CI is set.
func needStreaming(t *testing.T, s *site) {
	t.Helper()
	w, err := s.core.ConfigMaps(s.namespace).Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
	})
	if err == nil {
		defer w.Stop()
		first := <-w.ResultChan()
		if first.Type != watch.Error {
			return
		}
		err = apierrors.FromObject(first.Object)
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("CI is set, so this test is not skipped: the server refuses a streamed list; install etcd 3.6: %v", err)
	}
	t.Skipf("the server refuses a streamed list; install etcd 3.6: %v", err)
}
