package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

func tlsConfig(dir string, log logr.Logger) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	if dir == "" {
		certificate, err := selfSigned()
		config.Certificates = []tls.Certificate{certificate}
		return config, err
	}
	files := &certificateFiles{dir: dir, log: log}
	config.GetCertificate = files.get
	return config, files.load()
}

// certificateFiles reads its files at each handshake. That costs less than the
// handshake does, and cannot miss the swap of a Secret's links as a watch can.
type certificateFiles struct {
	dir string
	log logr.Logger

	mu        sync.Mutex
	cert, key string
	current   *tls.Certificate
	problem   error
}

func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Halfway through a renewal the two files do not match.
	err := c.load()
	if err != nil && err.Error() != fmt.Sprint(c.problem) {
		c.log.Error(err, "Still serving the previous certificate")
	}
	c.problem = err
	return c.current, nil
}

func (c *certificateFiles) load() error {
	cert, err := os.ReadFile(filepath.Join(c.dir, "tls.crt"))
	if err != nil {
		return fmt.Errorf("cannot read the certificate: %w", err)
	}
	key, err := os.ReadFile(filepath.Join(c.dir, "tls.key"))
	if err != nil {
		return fmt.Errorf("cannot read the certificate's key: %w", err)
	}
	if c.current != nil && string(cert) == c.cert && string(key) == c.key {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("cannot use tls.crt and tls.key in %s: %w", c.dir, err)
	}
	c.cert, c.key, c.current = string(cert), string(key), &pair
	return nil
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
