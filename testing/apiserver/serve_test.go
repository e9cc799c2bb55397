package apiserver_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func onSocket(t *testing.T, options apiserver.Options) (*apiserver.Served, *cluster) {
	t.Helper()
	served, err := apiserver.Serve(options, widgetCRD)
	check(t, err)
	t.Cleanup(func() { _ = served.Stop() }) // The tests that care check it.
	return served, connect(t, served.Config(), "default")
}

func TestAServedServerHasItsCRDsItsServiceAndAGarbageCollector(t *testing.T) {
	served, c := onSocket(t, apiserver.Options{})
	port, onLoopback := strings.CutPrefix(served.Config().Host, "https://127.0.0.1:")
	equal(t, "on loopback with TLS", onLoopback, true)
	c.get(services+"/kubernetes").is(200).has(".metadata.labels.component", "apiserver").has(".spec.clusterIP", "10.96.0.1").
		has(".spec.ports[0].port", "443").has(".spec.ports[0].targetPort", port)

	owner := c.create(widgets, widget("name: w", ""))
	children := c.watch(configMaps, "")
	c.create(configMaps, configMap("name: child, "+owner.owner(), ""))
	c.delete(widgets+"/w", "").is(200)
	children.next("ADDED", "child")
	children.next("DELETED", "child")
	served.Server().CloseWatches()
	children.ends()
	check(t, served.Stop())
}

func TestTheKubeconfigWorksForClientGoAndKubectl(t *testing.T) {
	served, _ := onSocket(t, apiserver.Options{})
	config, err := clientcmd.RESTConfigFromKubeConfig(served.Kubeconfig())
	check(t, err)
	connect(t, config, "default").create(widgets, widget("name: w", ""))

	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "config"), served.Kubeconfig(), 0o600))
	cmd := exec.CommandContext(t.Context(), findKubectl(t), "get", "services,widgets", "-o", "name")
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "config")}
	out, err := cmd.CombinedOutput()
	equal(t, "output", string(out), "service/kubernetes\nwidget.example.com/w\n")
	check(t, err)
}

func TestAServedServerAnswersOnlyItsOwnUser(t *testing.T) {
	served, _ := onSocket(t, apiserver.Options{})
	config := rest.AnonymousClientConfig(served.Config())
	config.BearerToken = "any"
	anonymous := connect(t, config, "default")
	anonymous.get(configMaps).fails(401, "Unauthorized", "takes no token")
	anonymous.get("/version").is(200)

	other, _ := onSocket(t, apiserver.Options{})
	config = served.Config()
	config.CertData, config.KeyData = other.Config().CertData, other.Config().KeyData
	stranger := connect(t, config, "default")
	if resp, err := stranger.http.Do(stranger.request(http.MethodGet, configMaps, "", "")); err == nil {
		defer resp.Body.Close()
		equal(t, "status for another server's user", resp.StatusCode, http.StatusUnauthorized)
	}
}

func TestAnInformerIsNotFilledFasterThanByARealServer(t *testing.T) {
	_, c := onSocket(t, apiserver.Options{})
	c.get(services).is(200) // For the handshake.
	for name, fill := range map[string]func(){
		"list": func() { c.get(services + "?resourceVersion=0").is(200) },
		"watch": func() {
			c.watch(services, "sendInitialEvents=true&resourceVersionMatch=NotOlderThan").next("ADDED", "kubernetes")
		},
	} {
		began := time.Now()
		if fill(); time.Since(began) < 25*time.Millisecond {
			t.Errorf("a %s took only %v", name, time.Since(began))
		}
	}
}

// A controller that hears of the child first takes the owner for alive, and undoes what the collector did.
func TestWatchersHaveTimeToSeeAnOwnerGoBeforeItsChildChanges(t *testing.T) {
	for _, policy := range []string{"Orphan", "Foreground", "Background"} {
		var mu sync.Mutex
		first := map[string]time.Time{}
		_, c := onSocket(t, apiserver.Options{Observe: func(c apiserver.Change) {
			mu.Lock()
			defer mu.Unlock()
			if c.Before != nil && first[c.Before.GetName()].IsZero() {
				first[c.Before.GetName()] = time.Now()
			}
		}})
		owner := c.create(widgets, widget("name: w", ""))
		c.create(configMaps, configMap("name: child, "+owner.owner(), ""))
		c.delete(widgets+"/w", "{propagationPolicy: "+policy+"}").is(200)
		equal(t, policy+": the child is kept", !gone(c.get(configMaps+"/child")), policy == "Orphan")
		mu.Lock()
		if lead := first["child"].Sub(first["w"]); lead < 50*time.Millisecond {
			t.Errorf("%s: the child changed only %v after its owner", policy, lead)
		}
		mu.Unlock()
	}
}

func TestStopLeavesNothingBehindWhateverIsOpen(t *testing.T) {
	for _, protocol := range []string{"h2", "http/1.1"} {
		t.Run(protocol, func(t *testing.T) {
			temp, before := t.TempDir(), goleak.IgnoreCurrent()
			t.Setenv("TMPDIR", temp)
			admitting := make(chan struct{})
			var returned atomic.Bool
			served, _ := onSocket(t, apiserver.Options{Admit: func(ctx context.Context, c apiserver.Change) error {
				if c.After.GetName() == "slow" {
					close(admitting)
					<-ctx.Done()
					returned.Store(true)
				}
				return nil
			}})
			config := served.Config()
			config.NextProtos = []string{protocol}
			c := connect(t, config, "default")

			// A watch that is idle, one that is not read, a write in admission, and a connection with no handshake.
			idle := c.watch(secrets, "")
			c.watch(configMaps, "")
			for range 16 {
				c.create(configMaps, configMap("generateName: big-", "data: {a: "+strings.Repeat("x", 512<<10)+"}"))
			}
			slow, answered := c.request(http.MethodPost, configMaps, "application/json", configMap("name: slow", "")), make(chan struct{})
			go func() {
				defer close(answered)
				if resp, err := c.http.Do(slow); err == nil {
					resp.Body.Close()
				}
			}()
			<-admitting
			silent, err := net.Dial("tcp", strings.TrimPrefix(config.Host, "https://"))
			check(t, err)
			defer silent.Close()

			check(t, served.Stop())
			equal(t, "Admit has returned", returned.Load(), true)
			<-answered
			equal(t, "the watch has ended", idle.decoder.Decode(new(any)) != nil, true)
			_, _ = io.Copy(io.Discard, silent) // It returns once the server has closed or reset it.
			files, err := os.ReadDir(temp)
			check(t, err)
			equal(t, "files", len(files), 0)
			// The listener has a goroutine too. The client of the unread watch keeps its own until the body is closed.
			goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
			check(t, served.Stop())
		})
	}
}

func TestServeLeavesNothingBehindIfItFails(t *testing.T) {
	before := goleak.IgnoreCurrent()
	_, err := apiserver.Serve(apiserver.Options{}, "testdata/absent.yaml")
	wantError(t, err, "testdata/absent.yaml")
	goleak.VerifyNone(t, before)
}

func TestStopReturnsTheSeriousNotices(t *testing.T) {
	var heard notices
	served, c := onSocket(t, apiserver.Options{Notify: heard.add})
	c.create("/api/v1/nodes", object("v1", "Node", "name: a", ""))
	c.create(validatingWebhooks, webhookOn("configmaps", ""))
	c.create(configMaps, configMap("name: a", ""))
	equal(t, "notices", heard.take(), []string{"Validation", "Webhooks!"})
	err := served.Stop()
	wantError(t, err, "webhook check.example.com", "create of ConfigMap default/a", "add apiserver.Webhooks to Options.Accept")
	equal(t, "the error has the advice", strings.Contains(err.Error(), "Node"), false)
}
