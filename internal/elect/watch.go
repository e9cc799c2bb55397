package elect

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

const (
	// watchTime is the timeout of one watch, which also bounds how long a dead one goes unnoticed.
	watchTime = 5 * time.Minute
	// refusedTime is the pause before asking again for a watch that was refused.
	refusedTime = time.Minute
)

// watch wakes the elector when someone else changes the Lease. Events only trigger a
// read from the server, so a late or lost one costs time, and never safety.
func (e *Elector) watch(ctx context.Context) {
	logged := false
	for ctx.Err() == nil {
		err := e.watchOnce(ctx)
		pause := e.options.RetryPeriod / 2
		if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			pause = refusedTime
			if !logged {
				logged = true
				e.log.Info("Polling the Lease, since it may not be watched", "every", e.options.shortRetry().String(), "cause", e.client.explain("watch", err).Error())
			}
		}
		idle.Sleep(ctx, wait.Jitter(pause, 0.5))
	}
}

// watchOnce returns an error if the watch did not start.
func (e *Elector) watchOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchTime+e.client.timeout)
	defer cancel()
	to := *e.client.leases
	to.RawQuery = url.Values{
		"watch":           {"true"},
		"fieldSelector":   {"metadata.name=" + e.options.Name}, // RBAC matches resourceNames against it.
		"resourceVersion": {"0"},                               // Any start will do, so no list is needed.
		"timeoutSeconds":  {strconv.Itoa(int(watchTime / time.Second))},
	}.Encode()
	stream, err := e.client.send(ctx, http.MethodGet, &to, nil)
	if err != nil {
		return err
	}
	defer stream.Close()

	e.watching.Store(true)
	idle.Wake(e.changed) // The Lease may have gone before the watch began.
	defer idle.Wake(e.changed)
	defer e.watching.Store(false)
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType
			Object coordinationv1.Lease
		}
		if events.Decode(&event) != nil || event.Type == watch.Error {
			return nil
		}
		if event.Type == watch.Deleted || holder(&event.Object) != e.options.Identity {
			idle.Wake(e.changed)
		}
	}
}
