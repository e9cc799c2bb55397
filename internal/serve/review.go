package serve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
)

const (
	reviewTimeout = 10 * time.Second
	keepAllowed   = time.Minute
	keepRefused   = 10 * time.Second
	maxDecisions  = 1024
	// reviewRate and reviewBurst keep made-up tokens from flooding the API server.
	reviewRate, reviewBurst = 10, 50
)

// reviewer asks the API server who sent a request, and whether they may. Its
// client is not the Manager's, which lets a standby send no POST.
type reviewer struct {
	log    logr.Logger
	http   *http.Client
	server *url.URL
	close  func()
	limit  *rate.Limiter
	// Refusals have a cache of their own, so that they push out no scraper.
	allowed, refused *cache.LRUExpireCache
	// regulars have been let in before, and are spared the limit.
	regulars *cache.LRUExpireCache
	complain rate.Sometimes
}

// decision is the status of a response, and its text unless that is 200.
type decision struct {
	code int
	text string
}

func newReviewer(config *rest.Config, log logr.Logger) (*reviewer, error) {
	client, err := api.NewClient(config, log, api.Guard{
		Before: func(context.Context, bool) error { return nil },
		After:  func(*http.Request, int, time.Duration) {},
	})
	if err != nil {
		return nil, err
	}
	r := &reviewer{
		log: log, close: client.Close, limit: rate.NewLimiter(reviewRate, reviewBurst),
		allowed: cache.NewLRUExpireCache(maxDecisions), refused: cache.NewLRUExpireCache(maxDecisions),
		regulars: cache.NewLRUExpireCache(maxDecisions), complain: rate.Sometimes{Interval: time.Minute},
	}
	if r.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	r.http, err = rest.HTTPClientFor(client.Config())
	return r, err
}

func (r *reviewer) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		d := r.decide(req)
		switch d.code {
		case http.StatusOK:
			next.ServeHTTP(w, req)
			return
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusTooManyRequests:
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, d.text, d.code)
	})
}

func (r *reviewer) decide(req *http.Request) decision {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return decision{http.StatusUnauthorized, "send a token that the cluster knows, in the header Authorization: Bearer TOKEN"}
	}
	verb, path := strings.ToLower(req.Method), req.URL.Path
	if verb == "head" {
		verb = "get"
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", token, verb, path))
	for _, decisions := range []*cache.LRUExpireCache{r.allowed, r.refused} {
		if d, ok := decisions.Get(key); ok {
			return d.(decision)
		}
	}
	if _, regular := r.regulars.Get(key); !regular && !r.limit.Allow() {
		return decision{http.StatusTooManyRequests, "too many tokens to check"}
	}
	ctx, cancel := context.WithTimeout(req.Context(), reviewTimeout)
	defer cancel()
	d, err := r.review(ctx, token, verb, path)
	switch {
	case err != nil:
		if req.Context().Err() == nil {
			r.complain.Do(func() { r.log.Error(err, "Cannot check who asks for metrics, so they are refused") })
		}
		return decision{http.StatusServiceUnavailable, "cannot check the token; the program's log says why"}
	case d.code == http.StatusOK:
		r.allowed.Add(key, d, keepAllowed)
		r.regulars.Add(key, nil, time.Hour)
	default:
		r.regulars.Remove(key)
		r.refused.Add(key, d, keepRefused)
	}
	return d
}

// review spells out the two objects, so that their packages are not linked.
func (r *reviewer) review(ctx context.Context, token, verb, path string) (decision, error) {
	var who struct {
		Authenticated bool
		User          struct {
			Username, UID string
			Groups        []string
			Extra         map[string][]string
		}
	}
	if err := r.create(ctx, "authentication.k8s.io", "TokenReview", map[string]any{"token": token}, &who); err != nil {
		return decision{}, err
	}
	if !who.Authenticated {
		return decision{http.StatusUnauthorized, "the cluster does not know that token"}, nil
	}
	var access struct{ Allowed bool }
	if err := r.create(ctx, "authorization.k8s.io", "SubjectAccessReview", map[string]any{
		"user": who.User.Username, "uid": who.User.UID, "groups": who.User.Groups, "extra": who.User.Extra,
		"nonResourceAttributes": map[string]string{"verb": verb, "path": path},
	}, &access); err != nil {
		return decision{}, err
	}
	if !access.Allowed {
		text := fmt.Sprintf("user %q needs a ClusterRole with the rule {nonResourceURLs: [%q], verbs: [%s]}", who.User.Username, path, verb)
		return decision{http.StatusForbidden, clip.Text(text, 1024)}, nil // It is cached, and the path can be long.
	}
	return decision{code: http.StatusOK}, nil
}

// create posts a review and decodes its status. It does without client-go's REST
// client, which at high verbosity logs bodies, and so would log the token.
func (r *reviewer) create(ctx context.Context, group, kind string, spec map[string]any, status any) error {
	resource := strings.ToLower(kind) + "s"
	body, err := json.Marshal(map[string]any{"apiVersion": group + "/v1", "kind": kind, "spec": spec})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.server.JoinPath("apis", group, "v1", resource).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := r.http.Do(req)
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", resource, err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&struct{ Status any }{status})
	case http.StatusForbidden:
		return fmt.Errorf("cannot create %s: forbidden; grant it with an RBAC rule {apiGroups: [%q], resources: [%s], verbs: [create]}", resource, group, resource)
	}
	return fmt.Errorf("cannot create %s: the server answered %s", resource, resp.Status)
}
