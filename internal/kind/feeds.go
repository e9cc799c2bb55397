package kind

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

var errUnwatched = errors.New("its watch was stopped before the first list")

// feed is the part of a kind's scope that one watch covers.
type feed struct {
	namespace string
	health    *cache.Health
	// cache is nil for an uncached kind.
	cache   *cache.Partition
	stop    context.CancelFunc
	stopped <-chan struct{}
	lists
	// behind is set while a new leader, or a shard's new holder, cannot catch up with it.
	behind atomic.Pointer[error]
}

// run keeps the cache filled until ctx ends.
func (k *Kind) run(ctx context.Context) {
	discovery := k.newHealth(k.log, func(problem error) {
		if problem != nil {
			k.Health.Failed(problem)
		}
	})
	var retries cache.Retries
	info, err := k.Resource.Discover(ctx)
	for ; err != nil; info, err = k.Resource.Discover(ctx) {
		if retries.Wait(ctx, discovery, err); ctx.Err() != nil {
			return
		}
	}

	var running sync.WaitGroup
	defer running.Wait()
	switch {
	case !info.Namespaced && k.Options.ownNamespaces:
		discovery.Failed(fmt.Errorf("%s is cluster-scoped, so Namespaces and NamespaceLabels cannot narrow it; in its WatchOptions, use Labels or Fields", k.Resource.GVK.Kind))
		return
	case info.Namespaced && k.Options.NamespaceLabels != nil:
		k.followNamespaces(ctx, &running)
		return
	case info.Namespaced && len(k.Options.Namespaces) > 0:
		for _, namespace := range k.Options.Namespaces {
			k.addFeed(ctx, &running, namespace)
		}
	default:
		k.addFeed(ctx, &running, "")
	}
	k.scopeKnown(nil)
	<-ctx.Done()
}

func (k *Kind) addFeed(ctx context.Context, running *sync.WaitGroup, namespace string) {
	ctx, cancel := context.WithCancel(ctx)
	log := k.log
	if namespace != "" {
		log = log.WithValues("namespace", namespace)
	}
	f := &feed{namespace: namespace, stop: cancel, stopped: ctx.Done(), health: k.newHealth(log, func(error) { k.review() })}
	if k.Options.Mode != Uncached {
		f.cache = k.Store.AddPartition(namespace)
	}
	k.feedsMu.Lock()
	k.feeds[namespace] = f
	k.feedsMu.Unlock()
	running.Go(func() {
		defer f.health.Stopped(errUnwatched)
		k.tenants.awaitFollowers()
		switch {
		case k.Options.Mode == Uncached:
			f.health.Working()
		case k.Options.Informer != nil:
			k.borrow(ctx, f)
		default:
			k.inform(ctx, f, log)
		}
	})
}

func (k *Kind) removeFeed(namespace string) {
	k.feedsMu.Lock()
	f := k.feeds[namespace]
	delete(k.feeds, namespace)
	k.feedsMu.Unlock()
	f.stop()
	if f.cache != nil {
		f.cache.Close()
	}
	k.review()
}

// collection is what the watch of a namespace asks for.
func (k *Kind) collection(namespace string) api.Collection {
	return api.Collection{Namespace: namespace, Labels: text(k.Options.Labels), Fields: text(k.Options.Fields), Metadata: k.watchesMetadata()}
}

// watchesMetadata reports whether the server may leave the contents out. In mode
// OnDemand it may not if a Transform or an index function has to see them, since
// there is no telling what a function looks at.
func (k *Kind) watchesMetadata() bool {
	return k.Options.Mode == MetadataOnly || k.Options.Mode == OnDemand && k.Options.Transform == nil && !k.Store.HasIndexes()
}

// scopeKnown notes that all the first feeds have been added, and what is wrong
// with the watch of Namespaces, if there is one.
func (k *Kind) scopeKnown(problem error) {
	k.reviewMu.Lock()
	k.hasScope, k.scopeProblem = true, problem
	k.reviewMu.Unlock()
	k.review()
}

// review sums up the feeds in the kind's Health.
func (k *Kind) review() {
	k.reviewMu.Lock()
	defer k.reviewMu.Unlock()
	if !k.hasScope {
		return
	}
	synced, problem := true, k.scopeProblem
	for _, f := range k.feedsFor("") {
		_, failure := f.health.Problem()
		if problem == nil {
			problem = failure
		}
		// One tenant that gives no rights must not keep the others from being served.
		synced = synced && (f.health.IsSynced() || failure != nil && k.Options.NamespaceLabels != nil && !api.IsServerDown(failure))
	}
	if synced || problem != nil || k.Health.IsSynced() {
		k.Health.Set(synced, problem)
	}
}

// repeatAfter is how often a failure that goes on is logged again.
const repeatAfter = time.Minute

// newHealth returns a Health that logs its changes, and then tells changed. It
// must be changed by one goroutine at a time.
func (k *Kind) newHealth(log logr.Logger, changed func(problem error)) *cache.Health {
	var logged string
	var loggedAt, busySince time.Time
	return cache.NewHealth(func(problem error, first bool) {
		expected := k.Options.Optional && !api.IsServerDown(problem)
		switch {
		case apierrors.IsTooManyRequests(problem) && busySince.IsZero():
			busySince = time.Now() // So says a server whose own cache of a new CRD is not filled yet.
		case apierrors.IsTooManyRequests(problem) && time.Since(busySince) < 5*time.Second:
		case problem == nil && !first:
			if logged != "" || busySince.IsZero() {
				log.Info("The cache is being kept up to date again")
			}
			logged, busySince = "", time.Time{}
			defer k.set.Recovered()
			defer k.Store.WakeUnready()
		case problem == nil:
			busySince = time.Time{}
			defer k.Store.WakeUnready()
		case logged == "" || logged != problem.Error() && time.Since(loggedAt) >= time.Second || !expected && time.Since(loggedAt) >= repeatAfter:
			logged, loggedAt = problem.Error(), time.Now()
			if expected {
				log.Info("An optional kind is not available; it starts when it is", "cause", logged)
			} else {
				log.Error(problem, "Cannot keep the cache up to date; retrying")
			}
		}
		changed(problem)
	})
}
