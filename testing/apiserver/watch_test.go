package apiserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestInformerKeepsUpInABubble(t *testing.T) {
	for _, streaming := range []bool{true, false} {
		t.Run(fmt.Sprint("streaming=", streaming), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, c := inMemory(t, apiserver.Options{NoStreamingLists: !streaming})
				c.create(configMaps, configMap("name: a", ""))
				var listed atomic.Bool
				config := server.Config()
				config.Wrap(func(next http.RoundTripper) http.RoundTripper {
					return transportFunc(func(req *http.Request) (*http.Response, error) {
						listed.CompareAndSwap(false, !req.URL.Query().Has("watch"))
						return next.RoundTrip(req)
					})
				})
				factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
				cache := factory.Core().V1().ConfigMaps().Informer().GetStore()
				factory.Start(t.Context().Done())
				t.Cleanup(factory.Shutdown)
				holds := func(want string) {
					t.Helper()
					synctest.Wait()
					equal(t, "cache", strings.Join(cache.ListKeys(), " "), want)
				}
				holds("default/a")
				equal(t, "listed", listed.Load(), !streaming)

				time.Sleep(time.Hour)
				c.delete(configMaps+"/a", "").is(200)
				holds("")

				server.Compact()
				server.CloseWatches()
				c.create(configMaps, configMap("name: b", ""))
				holds("")
				time.Sleep(time.Minute) // the reflector backs off before it lists again
				holds("default/b")
			})
		})
	}
}

func TestWatchReplaysConcurrentWritesToTheFinalState(t *testing.T) {
	_, c := inMemory(t, apiserver.Options{Observe: func(apiserver.Change) {}})
	watches := map[string]watch{}
	for path := range lastObjects {
		watches[path] = c.watch(path, "")
	}
	var writers sync.WaitGroup
	for i := range uint64(4) {
		writers.Go(func() {
			g, writer := generator{rand.New(rand.NewPCG(*firstSeed, i))}, &side{cluster: c}
			for range 150 {
				writer.take(g.step())
			}
		})
	}
	writers.Wait()
	for path, w := range watches {
		c.create(path, lastObjects[path])
		seen := map[string]string{}
		for seen["last"] == "" {
			eventType, r := w.any()
			name := r.at(".metadata.name")
			equal(t, "the object was known before "+eventType, seen[name] != "", eventType != "ADDED")
			if seen[name] = r.version(); eventType == "DELETED" {
				delete(seen, name)
			}
		}
		for _, name := range []string{"a", "b"} {
			equal(t, "version of "+path+"/"+name, seen[name], c.get(path+"/"+name).version())
		}
	}
}

func TestCompactExpiresEveryEarlierVersion(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	c.create(configMaps, configMap("name: a", ""))
	c.create(configMaps, configMap("name: b", ""))
	page := c.get(configMaps + "?limit=1")
	open := c.watch(configMaps, "resourceVersion="+page.version())
	server.Compact()

	c.get(configMaps+"?continue="+page.at(".metadata.continue")).fails(410, metav1.StatusReasonExpired, "too old")
	late := c.watch(configMaps, "resourceVersion="+page.version())
	late.next("ERROR", "").has(".code", "410").has(".reason", "Expired")
	late.ends()
	fresh := c.watch(configMaps, "resourceVersion="+c.get(configMaps).version())
	c.create(configMaps, configMap("name: c", ""))
	open.next("ADDED", "c")
	fresh.next("ADDED", "c")
	c.get(configMaps+"?resourceVersion=99999").fails(504, metav1.StatusReasonTimeout, "Too large resource version")
}

func TestHistoryIsBoundedAndAnIdleReaderLosesNothing(t *testing.T) {
	const writes = 4200
	_, c := inMemory(t, apiserver.Options{})
	start := c.create(configMaps, configMap("name: m", ""))
	idle := c.watch(configMaps, "resourceVersion="+start.version())
	for i := range writes {
		c.put(configMaps+"/m", fmt.Sprintf(`{"metadata": {"name": "m"}, "data": {"n": "%d"}}`, i)).is(200)
	}
	c.watch(configMaps, "resourceVersion="+start.version()).next("ERROR", "").has(".code", "410")
	for i := range writes {
		idle.next("MODIFIED", "m").has(".data.n", fmt.Sprint(i))
	}
}

func TestWatchSendsBookmarksAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, apiserver.Options{})
		start := time.Now()
		with, without := c.watch(widgets, "timeoutSeconds=150&allowWatchBookmarks=true"), c.watch(widgets, "timeoutSeconds=150")
		elsewhere := c.create(configMaps, configMap("name: m", ""))
		with.next("BOOKMARK", "").has(".metadata.resourceVersion", elsewhere.version())
		equal(t, "time of the bookmark", time.Since(start), time.Minute)
		with.ends()
		without.ends()
		equal(t, "time of the end", time.Since(start), 150*time.Second)
	})
}

func TestBlockedWatchIsWokenByEveryKindOfEnd(t *testing.T) {
	for _, how := range []string{"cancel", "Body.Close", "CloseWatches", "Close"} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, c := inMemory(t, apiserver.Options{})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp, err := server.RoundTrip(c.request(http.MethodGet, widgets+"?watch=true", "", "").WithContext(ctx)) //nolint:bodyclose // it is, two lines down
				check(t, err)
				defer resp.Body.Close()
				result := make(chan error, 1)
				go func() {
					_, err := resp.Body.Read(make([]byte, 1))
					result <- err
				}()
				synctest.Wait()
				equal(t, "reads that returned early", len(result), 0)
				want := io.EOF
				switch how {
				case "cancel":
					want = context.Canceled
					cancel()
				case "Body.Close":
					resp.Body.Close()
				case "CloseWatches":
					server.CloseWatches()
				default:
					server.Close()
				}
				if err := <-result; !errors.Is(err, want) {
					t.Errorf("Read = %v, want %v", err, want)
				}
			})
		})
	}
}

func TestClosedServerRefusesRequests(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	server.Close()
	if _, err := c.typed.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{}); err == nil || !strings.Contains(err.Error(), "server is closed") {
		t.Errorf("err = %v", err)
	}
}
