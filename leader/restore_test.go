package leader_test

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

var (
	plainVersion    = regexp.MustCompile(`("resourceVersion":")(\d+")`)
	inflatedVersion = regexp.MustCompile(`("resourceVersion":")9000(\d+")`)
)

// restorable shows later replicas higher resourceVersions than the server has, until
// restore puts an earlier Lease back. As in etcd, that one keeps its UID.
func (c *cluster) restorable() (restore func(backup *coordinationv1.Lease)) {
	var restored atomic.Bool
	c.config = rest.CopyConfig(c.config)
	c.config.Wrap(func(server http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if restored.Load() || isWatch(r) {
				return server.RoundTrip(r)
			}
			r = r.Clone(r.Context())
			if isWrite(r) {
				sent, _ := io.ReadAll(r.Body)
				sent = inflatedVersion.ReplaceAll(sent, []byte("$1$2"))
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(sent)), int64(len(sent))
			}
			response, err := server.RoundTrip(r)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			response.Body = io.NopCloser(bytes.NewReader(plainVersion.ReplaceAll(answer, []byte("${1}9000$2"))))
			return response, err
		})
	})
	return func(backup *coordinationv1.Lease) {
		restored.Store(true)
		lease := c.lease()
		lease.Spec = backup.Spec
		_, err := c.leases.Update(c.Context(), lease, metav1.UpdateOptions{})
		c.must(err)
	}
}

func TestARestoredLeaseLetsNoOneLeadWithinTheLastTerm(t *testing.T) {
	for name, holder := range map[string]func(standby *replica) string{
		"released":            func(*replica) string { return "" },
		"held by the standby": (*replica).Identity,
		"held briefly":        func(*replica) string { return "someone" },
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(c *cluster) {
				restore := c.restorable()
				a, term, standby := c.pair()
				a.set(hang)
				restore(&coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new(holder(standby)), LeaseDurationSeconds: new(int32(1))}})
				start := time.Now()
				next := standby.leads()
				if term.Check() == nil || next.Number() <= term.Number() {
					c.Errorf("term %d follows %d, whose Check gives %v", next.Number(), term.Number(), term.Check())
				}
				c.took(start, 15*time.Second, 18*time.Second)
			})
		})
	}
}

func TestAStandbyKeepsANewcomerFromARestoredLease(t *testing.T) {
	inMemory(t, func(c *cluster) {
		restore := c.restorable()
		a, term, standby := c.pair()
		a.set(hang)
		restore(&coordinationv1.Lease{})
		time.Sleep(time.Second)
		c.must(standby.exit())
		if next := c.start().leads(); term.Check() == nil || next.Number() <= term.Number() {
			c.Errorf("term %d follows %d, whose Check gives %v", next.Number(), term.Number(), term.Check())
		}
	})
}

func TestALeaderOutlastsARestoreOfItsOwnTermAndHandsOver(t *testing.T) {
	inMemory(t, func(c *cluster) {
		restore := c.restorable()
		a, term, standby := c.pair()
		backup := c.lease()
		time.Sleep(time.Minute + time.Second)
		restore(backup)
		time.Sleep(time.Minute)
		c.must(term.Check())
		start := time.Now()
		c.must(a.exit())
		standby.leads()
		c.took(start, 0, 0)
	})
}

func TestOnlyAStatusThatNamesTheLeaseSaysThatItIsMissing(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a := c.start(with(only(func(r *http.Request) bool { return !isWrite(r) }, answer(http.StatusNotFound, `{"kind":"Status","reason":"NotFound","code":404}`))))
		time.Sleep(time.Minute)
		if status := a.Status(); status.Err == nil || len(a.terms) > 0 {
			c.Errorf("%d terms, and the status %+v", len(a.terms), status)
		}
	})
}
