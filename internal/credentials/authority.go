// Package credentials makes the certificates and kubeconfigs of the API servers that tests run on loopback.
package credentials

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"time"
)

// Authority signs one server's certificates. Users authenticate with
// them, because a token file cannot grow while the server runs.
type Authority struct {
	cert    *x509.Certificate
	certPEM []byte
	key     *ecdsa.PrivateKey
}

// KeyPair is a certificate and its key, as PEM.
type KeyPair struct{ Cert, Key []byte }

// NewAuthority returns an authority with a new key.
func NewAuthority() (*Authority, error) {
	key, _, err := NewKey()
	if err != nil {
		return nil, err
	}
	template := newTemplate(pkix.Name{CommonName: "controlplane-ca"})
	template.IsCA, template.BasicConstraintsValid = true, true
	template.KeyUsage |= x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &Authority{cert: cert, certPEM: toPEM("CERTIFICATE", der), key: key}, err
}

// PEM returns the certificate that clients and servers must trust.
func (a *Authority) PEM() []byte { return bytes.Clone(a.certPEM) }

// Pool holds only that certificate.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

// IssueClient returns the certificate of a user.
func (a *Authority) IssueClient(user string, groups ...string) (KeyPair, error) {
	template := newTemplate(pkix.Name{CommonName: user, Organization: groups})
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	return a.issue(template)
}

// IssueServer returns a certificate for 127.0.0.1 and localhost.
func (a *Authority) IssueServer() (KeyPair, error) {
	template := newTemplate(pkix.Name{CommonName: "controlplane"})
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	template.DNSNames = []string{"localhost"}
	return a.issue(template)
}

func (a *Authority) issue(template *x509.Certificate) (KeyPair, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return KeyPair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	return KeyPair{Cert: toPEM("CERTIFICATE", der), Key: keyPEM}, err
}

// HTTPClient returns a client that shares no connections with client-go's.
func (a *Authority) HTTPClient(user KeyPair) (*http.Client, error) {
	cert, err := tls.X509KeyPair(user.Cert, user.Key)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: a.Pool(), Certificates: []tls.Certificate{cert}},
		TLSHandshakeTimeout: 10 * time.Second,
	}}, nil
}

func newTemplate(subject pkix.Name) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   subject,
		NotBefore: now.Add(-time.Hour),
		NotAfter:  now.AddDate(1, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
}

// NewKey returns a private key, also as PEM.
func NewKey() (key *ecdsa.PrivateKey, keyPEM []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, toPEM("EC PRIVATE KEY", der), err
}

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
