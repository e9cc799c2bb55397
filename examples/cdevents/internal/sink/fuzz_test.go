package sink

import (
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"
)

func FuzzAVariableStaysWhereItWasPutAndOutOfTheLog(f *testing.F) {
	for _, seed := range []string{"a+b/c#d", "@elsewhere.invalid/?x=", "${T}", " token\n", "%zz&b=3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var s secrets
		text, err := s.expand("https://u:${T}@host.invalid/p?a=${T}&b=2", func(string) (string, bool) { return value, true }, escapeInURL)
		if value = strings.TrimSpace(value); (err != nil) != (value == "") {
			t.Fatalf("got %v", err)
		} else if err != nil {
			return
		}
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		password, _ := u.User.Password()
		if query := u.Query(); u.Host != "host.invalid" || u.Path != "/p" || password != value || query.Get("a") != value || query.Get("b") != "2" || len(query) != 2 {
			t.Errorf("got %s", text)
		}
		if hidden := s.hide(text + " " + value); !strings.Contains(value, "*") && strings.Contains(hidden, value) {
			t.Errorf("the log would show %s", hidden)
		}
	})
}

func FuzzExpansionReplacesEveryVariableAndNothingElse(f *testing.F) {
	for _, seed := range []string{"Bearer ${A}${B}", "$${A}}", "${A", "${}", "${${A}}", "$ {A} $A", "${UNSET}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		variables := map[string]string{"A": "${B}", "B": "b"}
		got, err := new(secrets).expand(text, func(name string) (string, bool) { return variables[name], variables[name] != "" }, verbatim)
		stray := strings.Contains(strings.NewReplacer("${A}", " ", "${B}", " ").Replace(text), "${")
		if want := strings.NewReplacer("${A}", "${B}", "${B}", "b").Replace(text); (err != nil) != stray || err == nil && got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func FuzzRetryAfterInSecondsIsNeverCutShort(f *testing.F) {
	for _, seed := range []string{"0", "7", "4294967296", "99999999999999999999", "-1", "1.5", "Sun, 06 Nov 1994 08:49:37 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got := min(retryAfter(value), maxRetryAfter)
		if seconds, ok := new(big.Float).SetString(value); ok && strings.Trim(value, "0123456789") == "" {
			if n, _ := seconds.Int64(); got != time.Duration(min(n, int64(maxRetryAfter.Seconds())))*time.Second {
				t.Errorf("got %v", got)
			}
		}
	})
}

func FuzzAHeaderIsPrintableAndDecodesToItsValue(f *testing.F) {
	f.Add("a b\"%41\r\n€\xff+")
	f.Fuzz(func(t *testing.T, value string) {
		header := percentEncode(value)
		if got, err := url.PathUnescape(header); err != nil || got != value || strings.ContainsFunc(header, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q decodes to %q: %v", header, got, err)
		}
	})
}
