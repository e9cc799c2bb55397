package app

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// The Foo binary's tests check the reviews against a real API server.

func TestOnlyLoopbackIsOpenByDefault(t *testing.T) {
	for _, tc := range []struct {
		Endpoint
		ip   string
		want bool
	}{
		{ip: "127.0.0.1"}, {ip: "::1"},
		{ip: "", want: true}, {ip: "0.0.0.0", want: true}, {ip: "::", want: true}, {ip: "192.0.2.1", want: true},
		{Endpoint{CertDir: "certs"}, "127.0.0.1", true},
		{Endpoint{Secure: new(true)}, "127.0.0.1", true},
		{Endpoint{Secure: new(false)}, "0.0.0.0", false},
	} {
		if got := tc.secureAt(net.ParseIP(tc.ip)); got != tc.want {
			t.Errorf("%+v: secure is %v", tc, got)
		}
	}
}

// authority answers reviews. It knows the token "reader", who may do anything.
type authority struct {
	reviews int
	status  int
}

func (a *authority) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	var review struct{ Spec struct{ Token, User string } }
	if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
		return nil, err
	}
	a.reviews++
	response := httptest.NewRecorder()
	response.WriteHeader(a.status)
	fmt.Fprintf(response, `{"status": {"authenticated": %v, "user": {"username": "ann"}, "allowed": %v}}`, review.Spec.Token == "reader", review.Spec.User == "ann")
	return response.Result(), nil
}

func (a *authority) config() *rest.Config {
	return &rest.Config{Host: "http://in-memory.invalid", Transport: a}
}

func TestReviewsAreKeptLimitedAndFailClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		a := &authority{status: http.StatusCreated}
		r, err := newReviewer(a.config(), logr.FromSlogHandler(slog.NewTextHandler(&log, nil)))
		check(t, err)
		defer r.close()
		handler := r.protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		ask := func(token string) int {
			req, response := httptest.NewRequest(http.MethodGet, metricsPath, nil), httptest.NewRecorder()
			req.Header.Set("Authorization", "Bearer "+token)
			handler.ServeHTTP(response, req)
			return response.Code
		}
		if first, second := ask("reader"), ask("reader"); first != http.StatusOK || second != http.StatusOK || a.reviews != 2 {
			t.Errorf("got %d and %d for %d reviews, want 200 twice for 2", first, second, a.reviews)
		}

		time.Sleep(keepAllowed + time.Second)
		a.reviews = 0
		for i := range 2 * maxDecisions {
			if ask(fmt.Sprint(i)) == http.StatusOK {
				t.Fatal("an unknown token was let in")
			}
		}
		if code := ask("reader"); code != http.StatusOK || a.reviews != reviewBurst+2 {
			t.Errorf("after many unknown tokens: %d, and %d reviews", code, a.reviews)
		}

		a.status = http.StatusForbidden
		time.Sleep(keepAllowed + time.Second)
		if code := ask("reader"); code != http.StatusServiceUnavailable {
			t.Errorf("with no right to review: %d, want 503", code)
		}
		wantParts(t, log.String(), "resources: [tokenreviews], verbs: [create]")
	})
}

func TestCertificateIsReloadedAndSurvivesAHalfWrittenPair(t *testing.T) {
	dir := t.TempDir()
	write := func(name, kind string, der []byte) {
		check(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	renew := func() (cert, key []byte) {
		pair, err := selfSigned()
		check(t, err)
		key, err = x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
		check(t, err)
		return pair.Certificate[0], key
	}
	m, err := controller.NewManager((&authority{status: http.StatusCreated}).config(), controller.Options{Logger: quiet()})
	check(t, err)
	endpoint := Endpoint{Address: "127.0.0.1:0", CertDir: dir}
	_, _, err = endpoint.Start(m, MonitorOf(m))
	wantError(t, err, "tls.crt")

	first, key := renew()
	write("tls.crt", "CERTIFICATE", first)
	write("tls.key", "PRIVATE KEY", key)
	url, stop, err := endpoint.Start(m, MonitorOf(m))
	check(t, err)
	defer stop()
	wantServed := func(want []byte) {
		t.Helper()
		trusted, err := x509.ParseCertificate(want)
		check(t, err)
		config := &tls.Config{RootCAs: x509.NewCertPool(), VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, want) {
				t.Error("another certificate is served")
			}
			return nil
		}}
		config.RootCAs.AddCert(trusted)
		if code, body := fetch(t, &http.Transport{TLSClientConfig: config}, url+metricsPath, "reader"); code != http.StatusOK {
			t.Errorf("got %d %s", code, body)
		}
	}
	wantServed(first)
	second, key := renew()
	write("tls.crt", "CERTIFICATE", second)
	wantServed(first)
	write("tls.key", "PRIVATE KEY", key)
	wantServed(second)
}
