package serve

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

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/go-logr/logr"
)

// The Foo binary's tests check the reviews against a real API server.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func loopback() *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func succeed() http.Handler { return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fetch(t *testing.T, config *tls.Config, url, token string) (code int) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil)
	check(t, err)
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestTLSAndTokenReviewAreIndependent(t *testing.T) {
	review := (&authority{status: http.StatusCreated}).config()
	for _, tc := range []struct {
		Options
		scheme string
		code   int
	}{
		{Options{}, "http", http.StatusOK},
		{Options{TLS: true}, "https", http.StatusOK},
		{Options{Review: review}, "http", http.StatusUnauthorized},
		{Options{TLS: true, Review: review}, "https", http.StatusUnauthorized},
	} {
		url, stop, err := Start(loopback(), succeed(), tc.Options)
		check(t, err)
		t.Cleanup(stop)
		selfSigned := &tls.Config{InsecureSkipVerify: true}
		if code := fetch(t, selfSigned, url, "unknown"); code != tc.code || !strings.HasPrefix(url, tc.scheme+"://") {
			t.Errorf("%s answers %d to an unknown token, want %s and %d", url, code, tc.scheme, tc.code)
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
		handler := r.protect(succeed())
		ask := func(token string) int {
			req, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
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
			t.Errorf("with no permission to review: %d, want 503", code)
		}
		if !strings.Contains(log.String(), "resources: [tokenreviews], verbs: [create]") {
			t.Errorf("the log lacks the rule to add:\n%s", &log)
		}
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
	options := Options{TLS: true, CertDir: dir, Review: (&authority{status: http.StatusCreated}).config()}
	if _, _, err := Start(loopback(), succeed(), options); err == nil || !strings.Contains(err.Error(), "tls.crt") {
		t.Errorf("with no certificate: %v", err)
	}

	first, key := renew()
	write("tls.crt", "CERTIFICATE", first)
	write("tls.key", "PRIVATE KEY", key)
	url, stop, err := Start(loopback(), succeed(), options)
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
		if code := fetch(t, config, url, "reader"); code != http.StatusOK {
			t.Errorf("got %d", code)
		}
	}
	wantServed(first)
	second, key := renew()
	write("tls.crt", "CERTIFICATE", second)
	wantServed(first)
	write("tls.key", "PRIVATE KEY", key)
	wantServed(second)
}
