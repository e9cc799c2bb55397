package pass

import (
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// Saw notes an object that the reconciler has been given. p and e may be nil.
func (p *Pass) Saw(e *cache.Entry) {
	if p != nil && e != nil {
		p.secrets.Add(e.Object)
	}
}

// redactText takes the values of the Secrets that the pass has seen out of text.
func (p *Pass) redactText(text string) string {
	p.Saw(p.Found)
	p.Saw(p.Previous)
	return p.secrets.Redact(text, p.Found.Object.GetNamespace(), p.Found.Object.GetName())
}

// Redact returns err, which may be nil, with the same class and with no value of a
// Secret that the pass has seen in its text.
func (p *Pass) Redact(err error) error {
	if err == nil {
		return nil
	} else if text := p.redactText(err.Error()); text != err.Error() {
		return redacted{text, err}
	}
	return err
}

type redacted struct {
	text  string
	cause error
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }
