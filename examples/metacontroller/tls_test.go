package metacontroller_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// selfSigned returns a certificate for both ends of a connection on loopback, and its key.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func TestAHookBehindMutualTLSIsCalledOnlyWithTheRightSettings(t *testing.T) {
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AddCert(pair.Leaf)
	server.StartTLS()
	defer server.Close()

	runReal(t, func(w *world) {
		w.options.Hooks.Transport = nil
		ref := "{name: tls, namespace: " + w.env.Namespace() + "}"
		client := ", clientTLS: {secretRef: " + ref + "}"
		w.create(`{apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {ca.crt: %q, tls.crt: %[1]q, tls.key: %q}}`, certificate, key)
		w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: tls}, data: {ca.crt: %q}}`, "\ufeff"+strings.ReplaceAll(certificate, "\n", "\r\n"))
		w.composite(generated)
		var monitor *app.Monitor
		w.env.Start(func(m *controller.Manager) error { monitor = app.MonitorOf(m); return nil })
		w.thing("a", "")
		for settings, want := range map[string]string{
			fmt.Sprintf("caBundle: {inline: %q}", "\ufeff"+certificate) + client: "Reconciled",
			"caBundle: {secretRef: " + ref + "}" + client:                        "Reconciled",
			"caBundle: {configMapRef: " + ref + "}" + client:                     "Reconciled",
			"caBundle: {secretRef: " + ref + "}":                                 "HookFailing",
			fmt.Sprintf("caBundle: {inline: %q}", stranger) + client:             "failed to verify certificate",
			"timeout: 1m" + client:                                               "failed to verify certificate",
			"clientTLS: {secretRef: " + ref + ", privateKeyKey: ca.crt}":         "InvalidSpec the sync hook: clientTLS",
			"clientTLS: {secretRef: " + ref + ", certKey: none}":                 `has no key "none"`,
		} {
			w.redefine(generated, fmt.Sprintf("hooks: {sync: {webhook: {url: %q, %s}}}", server.URL, settings))
			contains(w, settings, w.ready().Reason+" "+w.ready().Message, want)
		}
		scrape := func() string {
			recorder := httptest.NewRecorder()
			monitor.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			return recorder.Body.String()
		}
		w.redefine(generated, fmt.Sprintf("hooks: {sync: {webhook: {url: %q}}}", strings.Replace(server.URL, "127.0.0.1", "localhost", 1)))
		const series = `metacontroller_sync_%s_duration_histogram_seconds_count{controller_name="test",controller_type="CompositeController",event=%q`
		contains(w, "the metrics", scrape(), fmt.Sprintf(series, "tls", "tls_handshake_done"), fmt.Sprintf(series, "dns", "dns_done"))
		if ktest.Delete[composite](w.env, "test"); strings.Contains(scrape(), "metacontroller_sync_") {
			w.Error("the metrics outlive the controller")
		}
	}, ktest.Retries(0))
}
