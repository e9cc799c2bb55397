package webhook

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

const defaultTimeout = 10 * time.Second

// Endpoint is a hook's settings, with its credentials read. Two are equal if a
// call through them would be.
type Endpoint struct {
	V2, Strict bool
	Timeout    time.Duration

	url          string
	etag         bool
	etagLifetime time.Duration

	roots, certificate, privateKey, authorization string
}

// Reader returns one value of a Secret or a ConfigMap.
type Reader func(ctx context.Context, kind string, ref api.Ref) (string, error)

// Resolve checks a hook's settings and reads its credentials. A hook that is not
// set gives the zero Endpoint.
func Resolve(ctx context.Context, hook *api.Hook, configs []api.EndpointConfig, read Reader) (Endpoint, error) {
	if hook == nil || hook.Webhook == nil {
		return Endpoint{}, nil
	}
	w := hook.Webhook
	e := Endpoint{V2: hook.Version == "v2", etag: w.ETag.Enabled, etagLifetime: time.Duration(w.ETag.CacheTimeoutSeconds) * time.Second}
	e.Strict = w.Mode == "strict" || w.Mode == "" && e.V2
	var err error
	if e.Timeout, err = time.ParseDuration(cmp.Or(w.Timeout, "0s")); e.Timeout <= 0 {
		e.Timeout = defaultTimeout
	}
	switch {
	case err != nil:
		return Endpoint{}, fmt.Errorf("the timeout %q is not a duration such as 10s", w.Timeout)
	case hook.Version != "" && hook.Version != "v1" && !e.V2:
		return Endpoint{}, fmt.Errorf("the version is %q; use v1 or v2", hook.Version)
	case w.Mode != "" && w.Mode != "strict" && w.Mode != "loose":
		return Endpoint{}, fmt.Errorf("responseUnMarshallMode is %q; use loose or strict", w.Mode)
	}
	address, err := locate(w)
	if err != nil {
		return Endpoint{}, err
	}
	e.url = address.String()
	connection := w.Connection
	for _, config := range configs {
		if w.Connection == (api.Connection{}) && sameHost(address, config.Host) {
			connection = config.Connection
			break
		}
	}
	err = e.authenticate(ctx, connection, read)
	return e, err
}

// Exists reports whether the hook is set.
func (e Endpoint) Exists() bool { return e.url != "" }

// String returns the URL without the parts that can hold a credential.
func (e Endpoint) String() string {
	u, _ := url.Parse(e.url) // It was parsed before.
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func locate(w *api.Webhook) (*url.URL, error) {
	address := w.URL
	if s := w.Service; address == "" {
		if s == nil || s.Name == "" || s.Namespace == "" || w.Path == nil {
			return nil, errors.New("it needs a url, or else a path and a service with name and namespace")
		}
		address = fmt.Sprintf("%s://%s.%s:%d%s", cmp.Or(s.Protocol, "http"), s.Name, s.Namespace, cmp.Or(s.Port, 80), *w.Path)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its address is not an http or https URL; with a service, the path begins with a slash")
	}
	return u, nil
}

func sameHost(u *url.URL, host string) bool {
	port := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	full := func(u *url.URL) string { return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)) }
	return strings.EqualFold(full(u), full(&url.URL{Host: host}))
}

func (e *Endpoint) authenticate(ctx context.Context, c api.Connection, read Reader) (err error) {
	value := func(kind string, ref api.Ref, key string) (text string) {
		if ref.Key = key; err == nil {
			text, err = read(ctx, kind, ref)
		}
		return trim(text)
	}
	if ca := c.CABundle; ca != nil {
		switch {
		case ca.Inline != nil && ca.SecretRef == nil && ca.ConfigMapRef == nil:
			e.roots = trim(*ca.Inline)
		case ca.Inline == nil && ca.SecretRef != nil && ca.ConfigMapRef == nil:
			e.roots = value("Secret", *ca.SecretRef, cmp.Or(ca.SecretRef.Key, "ca.crt"))
		case ca.Inline == nil && ca.SecretRef == nil && ca.ConfigMapRef != nil:
			e.roots = value("ConfigMap", *ca.ConfigMapRef, cmp.Or(ca.ConfigMapRef.Key, "ca.crt"))
		default:
			return errors.New("caBundle needs exactly one of inline, secretRef and configMapRef")
		}
		if err == nil && e.roots == "" { // Or the system's roots would be trusted.
			return errors.New("caBundle is empty")
		}
	}
	if t := c.ClientTLS; t != nil {
		e.certificate = value("Secret", t.SecretRef, cmp.Or(t.CertKey, "tls.crt"))
		e.privateKey = value("Secret", t.SecretRef, cmp.Or(t.PrivateKeyKey, "tls.key"))
		if err == nil && e.certificate == "" {
			return errors.New("the certificate of clientTLS is empty")
		}
	}
	switch a, b := c.Authorization, c.BasicAuth; {
	case a != nil && b != nil:
		return errors.New("give authorization or basicAuth, not both")
	case a != nil && strings.EqualFold(a.Type, "Basic"):
		return errors.New("authorization cannot have the type Basic; use basicAuth")
	case a != nil:
		e.authorization = cmp.Or(a.Type, "Bearer") + " " + value("Secret", a.SecretRef, a.SecretRef.Key)
	case b != nil:
		pair := value("Secret", b.SecretRef, cmp.Or(b.UsernameKey, "username")) + ":" + value("Secret", b.SecretRef, cmp.Or(b.PasswordKey, "password"))
		e.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	if err == nil && strings.ContainsFunc(e.authorization, unicode.IsControl) {
		return errors.New("the authorization holds a line break or another control character; store it as one line of UTF-8")
	}
	return err
}

// trim removes the line ends and the byte order mark that editors add.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }
