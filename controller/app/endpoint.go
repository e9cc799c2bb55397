package app

import (
	"errors"
	"net"
	"net/http"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/serve"
)

// Endpoint is an address at which to serve, and its protection.
//
// A secure Endpoint speaks TLS, and asks the API server about each request:
// whose bearer token it has, and whether that user may get its path. The program
// needs permission to create tokenreviews and subjectaccessreviews. An answer is
// kept for a minute, and a refusal for ten seconds.
type Endpoint struct {
	// Address is as for net.Listen, such as ":8443".
	Address string
	// Secure defaults to true, unless Address is loopback and there is no CertDir.
	Secure *bool
	// CertDir holds tls.crt and tls.key, as a mounted Secret does. Each new
	// connection gets their current contents. Without it the certificate is
	// self-signed, and clients cannot verify it.
	CertDir string

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Start listens, and serves handler until stop is called. url is where, with
// the port that was chosen if Address has port 0. It works on a standby too,
// and before m runs.
func (e Endpoint) Start(m *controller.Manager, handler http.Handler) (url string, stop func(), err error) {
	if e.Address == "" {
		return "", nil, errors.New("an Endpoint needs an Address")
	}
	// Resolved once, so that the address that is judged is the one that is bound.
	address, err := net.ResolveTCPAddr("tcp", e.Address)
	if err != nil {
		return "", nil, err
	}
	options := serve.Options{CertDir: e.CertDir, Log: inner(m).Options().Log}
	if e.secureAt(address.IP) {
		options.TLS, options.Review = true, inner(m).Config()
	} else if e.CertDir != "" {
		return "", nil, errors.New("an Endpoint that is not Secure has no use for a CertDir")
	}
	return serve.Start(address, handler, options)
}

func (e Endpoint) secureAt(ip net.IP) bool {
	if e.Secure != nil {
		return *e.Secure
	}
	return e.CertDir != "" || !ip.IsLoopback()
}
