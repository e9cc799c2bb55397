package cluster_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// win wins a Lease, and holds it until end is called or the test is over.
func win(t *testing.T, r *rig.Rig, lease string) (_ *members.Tenure, end func()) {
	elector, err := leader.New(r.Config(), leader.Options{Namespace: "default", Name: lease})
	r.OK(err)
	ctx, cancel := context.WithCancel(t.Context())
	won, done := make(chan *leader.Term), make(chan error, 1)
	go func() {
		done <- elector.Run(ctx, func(ctx context.Context, term *leader.Term) error {
			won <- term
			<-ctx.Done()
			return nil
		})
	}()
	end = sync.OnceFunc(func() { cancel(); r.OK(<-done); synctest.Wait() })
	t.Cleanup(end)
	return members.Alone(<-won), end
}

func TestAWriteNeedsTheTermInWhichItsWorkBegan(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		past, end := win(t, r, "lease")
		end()
		present, _ := win(t, r, "lease")
		unelected, standby, leading, deposed, stopped := &cluster.Fence{}, &cluster.Fence{Elected: true}, &cluster.Fence{Elected: true}, &cluster.Fence{Elected: true}, &cluster.Fence{}
		leading.Lead(present)
		deposed.Lead(past)
		stopped.Close()
		ended := &pass.Pass{}
		ended.End()
		ctx := t.Context()
		for name, c := range map[string]struct {
			fence *cluster.Fence
			ctx   context.Context
			want  error
		}{
			"no election":                          {unelected, ctx, nil},
			"a standby":                            {standby, ctx, pass.ErrNotLeader},
			"the leader":                           {leading, ctx, nil},
			"a former leader":                      {deposed, ctx, pass.ErrNotLeader},
			"a former leader, with the cause":      {deposed, ctx, leader.ErrLost},
			"work of this term":                    {leading, leading.Within(present), nil},
			"work of an earlier term":              {leading, context.WithoutCancel(leading.Within(past)), pass.ErrNotLeader},
			"a shard's holder that does not lead":  {standby, standby.Within(present), nil},
			"another leader's work, on a standby":  {standby, leading.Within(present), pass.ErrNotLeader},
			"another leader's work, on the leader": {leading, standby.Within(present), nil},
			"work of another Manager's past term":  {unelected, deposed.Within(past), pass.ErrNotLeader},
			"AnyTerm on a standby":                 {standby, cluster.AnyTerm(ctx), nil},
			"a pass that has ended":                {leading, ended.ForReconciler(ctx), pass.ErrEnded},
			"after a stop":                         {stopped, ctx, source.ErrStopped},
			"AnyTerm after a stop":                 {stopped, cluster.AnyTerm(ctx), source.ErrStopped},
		} {
			if err := c.fence.MayWrite(c.ctx); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
		for fence, want := range map[*cluster.Fence]bool{unelected: true, standby: false, leading: true, deposed: false} {
			_, leads := fence.Leading()
			rig.Equal(t, "Leading", leads, want)
			rig.Equal(t, "has a Term", fence.Term(ctx) != nil, fence == leading)
		}
	})
}

// request sends a request about ConfigMaps through a client of the user's own.
func request(ctx context.Context, r *rig.Rig, method string) error {
	config := r.RESTConfig()
	client, err := rest.HTTPClientFor(config)
	r.OK(err)
	req, err := http.NewRequestWithContext(ctx, method, config.Host+"/api/v1/namespaces/default/configmaps", http.NoBody)
	r.OK(err)
	resp, err := client.Do(req)
	if err == nil {
		resp.Body.Close()
	}
	return err
}

func TestTheUsersOwnClientsPassTheFenceToWriteButNotToRead(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		r.Fence.Elected = true
		r.OK(request(t.Context(), r, http.MethodGet))
		rig.Equal(t, "Bypassed after a read", r.Bypassed(), false)
		sent := r.Count(func() { rig.Says(t, request(t.Context(), r, http.MethodDelete), "not the leader") })
		rig.Equal(t, "writes of a standby", sent.Writes, 0)

		tenure, _ := win(t, r, "lease")
		r.Fence.Lead(tenure)
		rig.Equal(t, "writes of the leader", r.Count(func() { r.OK(request(t.Context(), r, http.MethodDelete)) }).Writes, 1)
		rig.Equal(t, "Bypassed after a write", r.Bypassed(), true)
	})
}

func TestReadsAndWritesBothSpendTheControllersBudget(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		ctx, start := (&pass.Pass{Budget: rate.NewLimiter(1, 1)}).ForReconciler(t.Context()), time.Now()
		for _, method := range []string{http.MethodGet, http.MethodDelete, http.MethodGet} {
			r.OK(request(ctx, r, method))
		}
		rig.Equal(t, "time for three requests", time.Since(start), 2*time.Second)
	})
}

// stuck is a connection that never comes about.
type stuck struct{}

func (stuck) RoundTrip(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func TestAWriteThatIsUnderWayIsCancelledWithItsTerm(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		config, fence := r.Config(), &cluster.Fence{Elected: true}
		config.Transport = stuck{}
		var err error
		r.Cluster, err = cluster.New(config, cluster.Options{Fence: fence, AfterRequest: func(*http.Request, int, time.Duration) {}})
		r.OK(err)
		tenure, end := win(t, r, "lease")
		fence.Lead(tenure)
		result := make(chan error, 1)
		go func() { result <- request(t.Context(), r, http.MethodDelete) }()
		synctest.Wait()
		rig.Equal(t, "results within the term", len(result), 0)
		end()
		rig.Equal(t, "results after the term", len(result), 1)
	})
}
