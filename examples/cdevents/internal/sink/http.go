package sink

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
)

const (
	maxRetryAfter = 5 * time.Minute
	maxAnswer     = 4 << 10
)

// Collector describes a receiver of CloudEvents.
type Collector struct {
	// URL and the values of Headers may hold ${NAME}, which LookupEnv resolves.
	URL       string
	Headers   map[string]string
	LookupEnv func(name string) (string, bool)
	Timeout   time.Duration
	Transport http.RoundTripper
}

type poster struct {
	client  http.Client
	timeout time.Duration
	url     string
	headers http.Header
	// name is the part of the URL that can be logged. A path can hold a token.
	name    string
	secrets secrets
	// path is not among the secrets, or hardly any answer could be quoted.
	path secrets
}

// HTTP posts each event to c in CloudEvents' binary mode. No error, from it or
// from the result, shows the value of a header or of a variable.
func HTTP(c Collector) (Send, error) {
	p := &poster{timeout: c.Timeout, client: http.Client{
		Transport: c.Transport,
		// Following one would turn the POST into a GET, or show the headers to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	var err error
	if p.url, err = p.secrets.expand(c.URL, c.LookupEnv, escapeInURL); err != nil {
		return nil, fmt.Errorf("sink: %w", err)
	}
	u, err := url.Parse(p.url)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("sink: want a URL that begins with http:// or https:// and has a host, or - for standard output")
	}
	password, _ := u.User.Password()
	p.secrets.add(u.User.Username(), password, u.RawQuery)
	p.path = pathSecrets(u)
	p.name = p.secrets.hide(u.Scheme + "://" + u.Host)
	if p.headers, err = p.secrets.headers(c.Headers, c.LookupEnv); err != nil {
		return nil, err
	}
	return p.send, nil
}

func (p *poster) send(ctx context.Context, m event.Message) error {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(m.Body))
	if err != nil {
		return p.unreachable(err)
	}
	request.Header = p.headers.Clone()
	request.Header.Set("Content-Type", "application/json")
	for name, value := range attributes(m) {
		request.Header.Set(name, percentEncode(value))
	}
	response, err := p.client.Do(request)
	if err != nil {
		return p.unreachable(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status alone decides.
	return p.judge(response, answer)
}

func attributes(m event.Message) map[string]string {
	return map[string]string{
		"Ce-Specversion": "1.0", "Ce-Id": m.ID, "Ce-Source": m.Source, "Ce-Type": m.Type, "Ce-Subject": m.Subject, "Ce-Time": m.Time,
	}
}

func (p *poster) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("cannot reach the sink at %s: %s", p.name, p.path.hide(p.secrets.hide(err.Error())))
}

func (p *poster) judge(response *http.Response, answer []byte) error {
	code := response.StatusCode
	if code/100 == 2 {
		return nil
	}
	err := fmt.Errorf("%s answered %d %s", p.name, code, http.StatusText(code))
	// An answer can echo a secret in a spelling that hide would miss.
	if answer = bytes.TrimSpace(answer); len(p.secrets) == 0 && len(answer) > 0 && !p.path.occurIn(string(answer)) {
		err = fmt.Errorf("%w: %.200q", err, answer)
	}
	switch {
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w; check that it takes this specVersion", ErrRefused, err)
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("%w; check settings.headers", err)
	case code/100 == 3:
		return fmt.Errorf("%w; redirects are not followed, so give the final URL", err)
	}
	if wait := retryAfter(response.Header.Get("Retry-After")); wait > 0 {
		return errors.RequeueAfter(err, min(wait, maxRetryAfter))
	}
	return err
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) { // That gives the largest.
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// percentEncode follows section 3.1.3.2 of CloudEvents' HTTP binding.
func percentEncode(value string) string {
	var encoded strings.Builder
	for _, b := range []byte(value) {
		if b <= ' ' || b > '~' || b == '"' || b == '%' {
			fmt.Fprintf(&encoded, "%%%02X", b)
		} else {
			encoded.WriteByte(b)
		}
	}
	return encoded.String()
}
