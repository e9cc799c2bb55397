package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// disclosure decides how much of a kind's requests and responses reaches errors and logs.
type disclosure interface {
	// context returns the context for a request, whose logger client-go uses.
	context(ctx context.Context) context.Context
	// error returns a failure to send, store or decode, in a form that is safe to report.
	error(err error) error
	// configure adjusts the configuration of a REST client.
	configure(config *rest.Config)
}

func (c *Client) disclosureFor(kind schema.GroupKind) disclosure {
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		return confidential{c.log}
	}
	return verbatim{}
}

type verbatim struct{}

func (verbatim) context(ctx context.Context) context.Context { return ctx }
func (verbatim) error(err error) error                       { return err }
func (verbatim) configure(*rest.Config)                      {}

// confidential withholds the values of Secrets. The server quotes the whole stored
// object in some errors, and an admission webhook can quote anything.
type confidential struct {
	// fallback is for a context that has no logger.
	fallback logr.Logger
}

func (c confidential) context(ctx context.Context) context.Context {
	log, err := logr.FromContext(ctx)
	if err != nil {
		log = c.fallback
	}
	if sink := log.GetSink(); sink != nil {
		log = log.WithSink(bodyRedactor{sink})
	}
	return logr.NewContext(ctx, log)
}

// error never wraps a redacted error, or errors.Unwrap would reveal the original.
func (confidential) error(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return &apierrors.StatusError{ErrStatus: redactStatus(status.ErrStatus)}
	}
	if _, transport := errors.AsType[*url.Error](err); transport || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return errors.New(redact(err.Error()))
}

func (confidential) configure(config *rest.Config) {
	config.WarningHandlerWithContext = redactedWarnings{config.WarningHandler, config.WarningHandlerWithContext}
	config.WarningHandler = nil
}

var (
	camelCase = regexp.MustCompile(`^([A-Z][a-z]+)+$`)
	fieldPath = regexp.MustCompile(`^(data|stringData|metadata|type|immutable|patch|sendInitialEvents|resourceVersion\w*)(\.[\w./-]+|\[[^\]]{1,253}\])*$`)
)

// redactStatus keeps what apierrors.IsInvalid and its like look at. Some
// webhooks put their whole message in the reason.
func redactStatus(status metav1.Status) metav1.Status {
	status.Message, status.Reason = redact(status.Message), ifMatches(camelCase, status.Reason)
	if status.Message == withheld {
		status.Message = fmt.Sprintf("%d %s: %s", status.Code, cmp.Or(string(status.Reason), http.StatusText(int(status.Code))), withheld)
	}
	if status.Details = status.Details.DeepCopy(); status.Details != nil {
		for i, cause := range status.Details.Causes {
			status.Details.Causes[i] = metav1.StatusCause{Type: ifMatches(camelCase, cause.Type), Message: redact(cause.Message), Field: ifMatches(fieldPath, cause.Field)}
		}
	}
	return status
}

func ifMatches[S ~string](pattern *regexp.Regexp, text S) S {
	if pattern.MatchString(string(text)) {
		return text
	}
	return ""
}

// redactedWarnings redacts warnings for one of two handlers. Like client-go, it prefers
// the one with a context.
type redactedWarnings struct {
	plain       rest.WarningHandler
	withContext rest.WarningHandlerWithContext
}

func (w redactedWarnings) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	if w.withContext != nil {
		w.withContext.HandleWarningHeaderWithContext(ctx, code, agent, redact(text))
	} else {
		w.plain.HandleWarningHeader(code, agent, redact(text))
	}
}

// bodyRedactor withholds the bodies that are logged at high verbosity, and the errors from decoding them.
type bodyRedactor struct{ logr.LogSink }

func (b bodyRedactor) Info(level int, msg string, keysAndValues ...any) {
	keysAndValues = slices.Clone(keysAndValues)
	for pair := range slices.Chunk(keysAndValues, 2) {
		if len(pair) == 2 && (pair[0] == "body" || pair[0] == "err") {
			pair[1] = withheld
		}
	}
	b.LogSink.Info(level, msg, keysAndValues...)
}

func (b bodyRedactor) WithName(name string) logr.LogSink {
	return bodyRedactor{b.LogSink.WithName(name)}
}

func (b bodyRedactor) WithValues(keysAndValues ...any) logr.LogSink {
	return bodyRedactor{b.LogSink.WithValues(keysAndValues...)}
}
