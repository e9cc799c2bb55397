package serviceaccount

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
)

func TestAKeyReadsTheSameHoweverItWasSaved(t *testing.T) {
	path := keyFile(t, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	want, text := must(readSigner(path)).header["kid"], must(os.ReadFile(path))
	for form, saved := range map[string][]byte{
		"BOM":    append([]byte("\ufeff"), text...),
		"CRLF":   bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)),
	} {
		if s, err := readSigner(file(t, saved)); err != nil || s.header["kid"] != want {
			t.Errorf("with %s: %v, or another key", form, err)
		}
	}
}

func TestAFileThatWillNotDoIsNamedWithTheCause(t *testing.T) {
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing"):                             "open",
		file(t, []byte("words")):                                          "in PEM",
		file(t, make([]byte, maxFileSize+1)):                              "larger than 1 MiB",
		keyFile(t, ed25519.NewKeyFromSeed(make([]byte, 32))):              "use RSA or ECDSA",
		keyFile(t, must(ecdsa.GenerateKey(elliptic.P224(), rand.Reader))): "the curve is P-224",
	} {
		if _, err := readSigner(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("as a key: %v, want %s and %q", err, path, want)
		}
		if _, err := readRootCA("", &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: path}}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("as a certificate: %v, want an error that names %s", err, path)
		}
	}
}

func keyFile(t *testing.T, key crypto.Signer) string {
	return must(sample.KeyFile(t.TempDir(), "key", key))
}

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
