package app

import (
	"crypto/tls"
	"net"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
)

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

func TestASecureEndpointHasBothTLSAndTokenReview(t *testing.T) {
	m, err := controller.NewManager(&rest.Config{Host: "http://in-memory.invalid"}, controller.Options{Logger: quiet()})
	check(t, err)
	_, _, err = Endpoint{Address: "127.0.0.1:0", CertDir: t.TempDir()}.Start(m, MonitorOf(m))
	wantError(t, err, "tls.crt")
	_, _, err = Endpoint{Address: "127.0.0.1:0", CertDir: t.TempDir(), Secure: new(false)}.Start(m, MonitorOf(m))
	wantError(t, err, "no use for a CertDir")

	url, stop, err := Endpoint{Address: "127.0.0.1:0", Secure: new(true)}.Start(m, MonitorOf(m))
	check(t, err)
	defer stop()
	selfSigned := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	if code, _ := fetch(t, selfSigned, url+metricsPath, ""); code != http.StatusUnauthorized || !strings.HasPrefix(url, "https://") {
		t.Errorf("%s answers %d to a request with no token", url, code)
	}
}
