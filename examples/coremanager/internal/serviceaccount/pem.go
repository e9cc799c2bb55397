package serviceaccount

import (
	"encoding/pem"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// maxFileSize is all that a Secret can hold.
const maxFileSize = 1 << 20

func readSigner(path string) (*signer, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w, in PEM and with no passphrase", path, err)
	}
	s, err := newSigner(key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// readRootCA returns the certificates in a file, or else those that config trusts, if any.
func readRootCA(path string, config *rest.Config) (bundle []byte, err error) {
	text, source := config.CAData, "the kubeconfig's certificate authority"
	if path == "" && len(text) == 0 {
		path = config.CAFile
	}
	if path != "" {
		if text, err = readText(path); err != nil {
			return nil, err
		}
		source = path
	} else if len(text) == 0 {
		return nil, nil
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	// Only the certificates: the file may hold the authority's key too.
	for _, c := range certificates {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: c.Raw})...)
	}
	return bundle, nil
}

// readText returns a file as UTF-8, whichever byte order mark it has.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return text, err
}
