package serviceaccount

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	_ "crypto/sha512" // For ES384 and ES512.
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// signer makes JSON Web Tokens (RFC 7519), with the algorithms of RFC 7518 that the API server accepts.
type signer struct {
	header map[string]string
	hash   crypto.Hash
	sign   func(digest []byte) ([]byte, error)
}

func newSigner(key crypto.PrivateKey) (*signer, error) {
	var s signer
	var algorithm string
	var public crypto.PublicKey
	switch key := key.(type) {
	case *rsa.PrivateKey:
		algorithm, public, s.hash = "RS256", key.Public(), crypto.SHA256
		s.sign = func(digest []byte) ([]byte, error) { return rsa.SignPKCS1v15(nil, key, s.hash, digest) }
	case *ecdsa.PrivateKey:
		bits := key.Params().BitSize
		if s.hash = map[int]crypto.Hash{256: crypto.SHA256, 384: crypto.SHA384, 521: crypto.SHA512}[bits]; s.hash == 0 {
			return nil, fmt.Errorf("the curve is %s; use P-256, P-384 or P-521", key.Params().Name)
		}
		algorithm, public = fmt.Sprint("ES", 8*s.hash.Size()), key.Public()
		s.sign = func(digest []byte) ([]byte, error) { return signECDSA(key, digest) }
	default:
		return nil, fmt.Errorf("the key is a %T; use RSA or ECDSA", key)
	}
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(der) // The server finds the key by this.
	s.header = map[string]string{"alg": algorithm, "kid": base64.RawURLEncoding.EncodeToString(id[:])}
	if _, err := s.sign(make([]byte, s.hash.Size())); err != nil { // Go refuses a short RSA key only now.
		return nil, err
	}
	return &s, nil
}

// signECDSA returns the two numbers side by side, each padded to the curve's size.
func signECDSA(key *ecdsa.PrivateKey, digest []byte) ([]byte, error) {
	r, s, err := ecdsa.Sign(rand.Reader, key, digest)
	if err != nil {
		return nil, err
	}
	size := (key.Params().BitSize + 7) / 8
	return append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...), nil
}

// token returns a token that holds for as long as the account and the Secret exist.
func (s *signer) token(account *corev1.ServiceAccount, secretName string) ([]byte, error) {
	const private = "kubernetes.io/serviceaccount/"
	claims := map[string]string{
		"iss":                            "kubernetes/serviceaccount",
		"sub":                            "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		private + "namespace":            account.Namespace,
		private + "secret.name":          secretName,
		private + "service-account.name": account.Name,
		private + "service-account.uid":  string(account.UID),
	}
	var token []byte
	for _, part := range []map[string]string{s.header, claims} {
		text, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		token = append(base64.RawURLEncoding.AppendEncode(token, text), '.')
	}
	digest := s.hash.New()
	digest.Write(token[:len(token)-1])
	signature, err := s.sign(digest.Sum(nil))
	if err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.AppendEncode(token, signature), nil
}
