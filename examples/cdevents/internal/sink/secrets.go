package sink

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	unbraced     = regexp.MustCompile(`\$([A-Za-z_][A-Za-z0-9_]+)`)
	headerName   = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

	// These match the text of a URL before and after a variable.
	inQueryValue = regexp.MustCompile(`\?(.*&)?[^&=]*=[^&]*$`)
	inAuthority  = regexp.MustCompile(`^[^:/?#]+://[^/?#]*$`)
	beforeHost   = regexp.MustCompile(`^[^/?#]*@`)
)

// minToken is the length from which a segment of a path may be a token.
const minToken = 8

// secrets are the texts that must not reach a log, longest first.
type secrets []string

func (s *secrets) add(texts ...string) {
	*s = slices.DeleteFunc(append(*s, texts...), func(text string) bool { return text == "" })
	slices.SortFunc(*s, func(a, b string) int { return len(b) - len(a) })
}

func (s *secrets) hide(text string) string {
	var pairs []string
	for _, secret := range *s {
		pairs = append(pairs, secret, "***")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s *secrets) occurIn(text string) bool {
	return slices.ContainsFunc(*s, func(secret string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(secret)) })
}

func pathSecrets(u *url.URL) (s secrets) {
	for _, path := range []string{u.Path, u.EscapedPath()} {
		if path != "/" {
			s.add(path)
		}
		s.add(slices.DeleteFunc(strings.Split(path, "/"), func(segment string) bool { return len(segment) < minToken })...)
	}
	return s
}

// escapeInURL keeps a token's "+", "/" or "#" from changing the token, or the
// host that it goes to. Elsewhere a variable stands for a part of the URL itself.
func escapeInURL(before, value, after string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	switch {
	case inQueryValue.MatchString(before):
		return escaped
	case inAuthority.MatchString(before) && beforeHost.MatchString(after):
		return strings.ReplaceAll(escaped, "%3A", ":") // It may be "user:password".
	}
	return value
}

func verbatim(_, value, _ string) string { return value }

// expand replaces each ${NAME}, and remembers the values.
func (s *secrets) expand(text string, lookup func(string) (string, bool), escape func(before, value, after string) string) (string, error) {
	for _, match := range unbraced.FindAllStringSubmatch(text, -1) {
		if _, set := lookup(match[1]); set {
			return "", errors.New("a $ is followed by the name of an environment variable; write ${NAME}, with braces")
		}
	}
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		expanded.WriteString(before)
		if !found {
			return expanded.String(), nil
		}
		name, rest, closed := strings.Cut(after, "}")
		if !closed || !variableName.MatchString(name) {
			return "", errors.New("want the name of an environment variable, and then }, after ${")
		}
		value, _ := lookup(name)
		// A Secret that was made from a file often ends in a newline.
		if value = strings.TrimSpace(value); value == "" {
			return "", fmt.Errorf("the environment variable %s is not set, or is empty", name)
		}
		escaped := escape(expanded.String(), value, rest)
		s.add(value, escaped)
		expanded.WriteString(escaped)
		text = rest
	}
}

// headers checks and expands the configured headers, and remembers their values.
func (s *secrets) headers(configured map[string]string, lookup func(string) (string, bool)) (http.Header, error) {
	headers := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if !headerName.MatchString(name) {
			// It is not quoted, since it may be a whole "name: value".
			return nil, errors.New("settings.headers: a name has a character that HTTP forbids, such as a space or a colon")
		}
		value, err := s.expand(strings.TrimSpace(configured[name]), lookup, verbatim)
		if err := cmp.Or(err, checkHeader(headers, http.CanonicalHeaderKey(name), value)); err != nil {
			return nil, fmt.Errorf("settings.headers.%s: %w", name, err)
		}
		s.add(value)
		headers.Set(name, value)
	}
	return headers, nil
}

func checkHeader(earlier http.Header, name, value string) error {
	_, attribute := attributes(event.Message{})[name]
	switch {
	case attribute, slices.Contains([]string{"Content-Type", "Content-Length", "Transfer-Encoding", "Connection", "Host"}, name):
		return errors.New("the program sets this header itself")
	case earlier[name] != nil:
		return errors.New("it is given twice")
	case value == "":
		return errors.New("the value is empty")
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("the value has a character that is not printable ASCII, such as a line break or a no-break space")
	}
	return nil
}
