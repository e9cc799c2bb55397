package leader_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// pair returns a leader that has just renewed, its term, and a standby.
func (c *cluster) pair(setup ...func(*replica)) (*replica, *leader.Term, *replica) {
	a := c.start(setup...)
	term := a.leads()
	b := c.start()
	time.Sleep(10 * time.Second)
	synctest.Wait()
	return a, term, b
}

// took checks the virtual time since start.
func (c *cluster) took(start time.Time, least, most time.Duration) {
	c.Helper()
	if d := time.Since(start); d < least || d > most {
		c.Errorf("took %v, want from %v to %v", d, least, most)
	}
}

func answer(code int, body string) fault {
	return func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

var noWatch = only(isWatch, answer(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden","code":403}`))

func TestStandbyLeadsTheInstantThatDrainingEnds(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a, first, b := c.pair(doing(func(ctx context.Context, term *leader.Term) error {
			<-ctx.Done()
			time.Sleep(40*time.Second + time.Millisecond)
			return errors.Join(term.Check(), term.Context().Err())
		}))
		if got, want := b.Status(), (leader.Status{Holder: a.Identity()}); got != want || !a.Status().Leading {
			c.Errorf("statuses are %+v and %+v", a.Status(), got)
		}
		start := time.Now()
		a.stop()
		second := b.leads()
		c.took(start, 40*time.Second, 40*time.Second+time.Millisecond)
		c.must(a.exit())
		if !errors.Is(first.Check(), leader.ErrLost) || first.Context().Err() == nil || a.Status().Leading {
			c.Error("the first term outlived its release")
		}
		if first.Number() != 1 || second.Number() != 2 {
			c.Errorf("terms are %d and %d", first.Number(), second.Number())
		}
	})
}

func TestCutOffLeaderStopsBeforeItsSuccessorAndLeavesItAlone(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a, term, b := c.pair()
		start := time.Now()
		a.set(hang)
		<-term.Context().Done()
		c.took(start, 10*time.Second, 10*time.Second)
		if !errors.Is(context.Cause(term.Context()), leader.ErrLost) {
			c.Errorf("cause = %v", context.Cause(term.Context()))
		}
		next := b.leads()
		c.took(start, 15*time.Second, 15*time.Second)
		a.set(nil)
		c.must(a.exit())
		time.Sleep(time.Minute)
		c.must(next.Check())
	})
}

func TestDeadlineCountsFromWhenTheRenewalWasSent(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a, term, _ := c.pair()
		var sent time.Time
		a.set(func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			sent = time.Now()
			a.set(hang)
			defer time.Sleep(4 * time.Second)
			return server.RoundTrip(r)
		})
		<-term.Context().Done()
		c.took(sent, 10*time.Second, 10*time.Second)
	})
}

func TestTermSurvivesALostAnswer(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a, term, _ := c.pair()
		a.set(loseAnswer)
		time.Sleep(3 * time.Second)
		a.set(nil)
		time.Sleep(time.Minute)
		c.must(term.Check())
	})
}

func TestSameElectorWinsAgainWithAHigherNumberOnceWorkHasReturned(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a := c.start(doing(func(ctx context.Context, _ *leader.Term) error {
			<-ctx.Done()
			time.Sleep(3 * time.Second)
			return nil
		}))
		first := a.leads()
		a.set(hang)
		<-first.Context().Done()
		start := time.Now()
		a.set(nil)
		if second := a.leads(); second.Number() != first.Number()+1 || first.Check() == nil {
			c.Errorf("term %d follows %d, whose Check gives %v", second.Number(), first.Number(), first.Check())
		}
		c.took(start, 3*time.Second, 3*time.Second)
	})
}

func TestOnlyWorkThatReturnsNilReleases(t *testing.T) {
	for _, result := range []error{nil, errors.New("a pass is stuck")} {
		inMemory(t, func(c *cluster) {
			a := c.start(doing(func(context.Context, *leader.Term) error { return result }))
			term := a.leads()
			receive(c, a.done)
			if !errors.Is(a.err, result) || (c.holder() == "") != (result == nil) || term.Check() == nil {
				c.Errorf("after %v: Run = %v, holder = %q, Check = %v", result, a.err, c.holder(), term.Check())
			}
			if err := a.Run(c.Context(), a.work); err == nil {
				c.Error("a second Run was accepted")
			}
		})
	}
}

func TestPanicEndsTheTermWithoutARelease(t *testing.T) {
	inMemory(t, func(c *cluster) {
		e, err := leader.New(c.config, c.options)
		c.must(err)
		defer func() {
			if recover() == nil || e.Status().Leading || c.holder() != e.Identity() {
				c.Errorf("status = %+v, holder = %q", e.Status(), c.holder())
			}
		}()
		_ = e.Run(c.Context(), func(context.Context, *leader.Term) error { panic("bug") })
	})
}

func TestCandidateStopsAtOnceOnAHangingConnection(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a := c.start(with(hang))
		time.Sleep(21 * time.Second)
		start := time.Now()
		c.must(a.exit())
		c.took(start, 0, 0)
		if len(a.terms) > 0 || len(a.logged("no answer within 5s; check that the API server")) != 1 {
			c.Errorf("%d terms, and the log %q", len(a.terms), a.logged(""))
		}
	})
}

func TestStopInTheMiddleOfWinningRunsNoWorkAndFreesTheLease(t *testing.T) {
	for _, answered := range []bool{true, false} {
		inMemory(t, func(c *cluster) {
			a := c.start()
			a.set(only(isWrite, func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				a.set(nil)
				response, err := server.RoundTrip(r)
				a.stop()
				if answered {
					return response, err
				}
				response.Body.Close()
				return nil, context.Canceled
			}))
			receive(c, a.done)
			if a.err != nil || len(a.terms) > 0 || c.holder() != "" {
				c.Errorf("Run = %v, %d terms, holder %q", a.err, len(a.terms), c.holder())
			}
		})
	}
}

func TestPollingStandbyIsPromptAndSaysSoOnce(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a := c.start()
		a.leads()
		b := c.start(with(noWatch))
		time.Sleep(5*time.Minute + time.Millisecond)
		start := time.Now()
		c.must(a.exit())
		b.leads()
		c.took(start, 0, 500*time.Millisecond)
		if lines := b.logged("Polling"); len(lines) != 1 || b.Status().Err != nil {
			c.Errorf("logged %q, status %+v", lines, b.Status())
		}
	})
}

func TestHoldersDurationCountsButItsClockAndAnnotationsDoNot(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		inMemory(t, func(c *cluster) {
			_, err := c.leases.Create(c.Context(), &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Name: leaseName},
				Spec: coordinationv1.LeaseSpec{
					HolderIdentity: new("other"), LeaseDurationSeconds: new(int32(40)), LeaseTransitions: new(int32(7)),
					RenewTime: new(metav1.NewMicroTime(time.Now().Add(skew))),
				},
			}, metav1.CreateOptions{})
			c.must(err)
			start, a := time.Now(), c.start()
			time.Sleep(30 * time.Second)
			_, err = c.leases.Patch(c.Context(), leaseName, types.MergePatchType, []byte(`{"metadata":{"annotations":{"a":"b"}}}`), metav1.PatchOptions{})
			c.must(err)
			if n := a.leads().Number(); n != 8 || c.lease().Annotations["a"] != "b" {
				c.Errorf("term %d, annotations %v", n, c.lease().Annotations)
			}
			c.took(start, 40*time.Second, 40*time.Second)
		})
	}
}

func TestLeaderThatSeesAnotherHolderStopsAtOnce(t *testing.T) {
	inMemory(t, func(c *cluster) {
		_, term, _ := c.pair()
		lease := c.lease()
		lease.Spec.HolderIdentity = new("usurper")
		_, err := c.leases.Update(c.Context(), lease, metav1.UpdateOptions{})
		c.must(err)
		synctest.Wait()
		if err := term.Check(); !errors.Is(err, leader.ErrLost) || !strings.Contains(err.Error(), "usurper") {
			c.Errorf("Check = %v", err)
		}
	})
}

func TestPollingLeaderRestoresItsLeaseAheadOfEveryCandidate(t *testing.T) {
	inMemory(t, func(c *cluster) {
		_, term, standby := c.pair(with(noWatch))
		time.Sleep(time.Millisecond)
		c.deleteLease()
		newcomer := c.start()
		time.Sleep(time.Minute)
		c.must(term.Check())
		if len(standby.terms)+len(newcomer.terms) > 0 {
			c.Error("a second term began")
		}
	})
}

func TestStandbyKeepsANewcomerFromTheDeletedLeaseOfACutOffLeader(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a, term, standby := c.pair()
		a.set(hang)
		start := time.Now()
		c.deleteLease()
		newcomer := c.start()
		time.Sleep(3 * time.Second)
		c.must(standby.exit())
		if n := newcomer.leads().Number(); n <= term.Number() {
			c.Errorf("term %d follows %d", n, term.Number())
		}
		c.took(start, 15*time.Second, 18*time.Second)
	})
}

func TestFirstStartWaitsOnlyForOneRenewal(t *testing.T) {
	inMemory(t, func(c *cluster) {
		start := time.Now()
		c.start().leads()
		c.took(start, 2500*time.Millisecond, 2500*time.Millisecond)
	})
}

func TestAProxysAnswerIsNotTakenForTheServers(t *testing.T) {
	for code, body := range map[int]string{404: "<html>", 200: "{}"} {
		inMemory(t, func(c *cluster) {
			a := c.start(with(only(func(r *http.Request) bool { return !isWrite(r) }, answer(code, body))))
			time.Sleep(time.Minute)
			if err := a.Status().Err; len(a.terms) > 0 || !strings.Contains(fmt.Sprint(err), "cannot get Lease default/lock") {
				c.Errorf("HTTP %d: %d terms, Err = %v", code, len(a.terms), err)
			}
			a.set(nil)
			a.leads()
			c.must(a.Status().Err)
		})
	}
}

func TestRateLimitAndTimeoutOfTheConfigAreIgnored(t *testing.T) {
	inMemory(t, func(c *cluster) {
		c.config.RateLimiter, c.config.Timeout = flowcontrol.NewFakeNeverRateLimiter(), time.Millisecond
		c.start(with(func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			time.Sleep(time.Second)
			return server.RoundTrip(r)
		})).leads()
	})
}

func TestSlowReleaseLeavesANewHolderAlone(t *testing.T) {
	inMemory(t, func(c *cluster) {
		a := c.start()
		a.leads()
		a.set(only(isWrite, func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			time.Sleep(time.Second)
			return server.RoundTrip(r)
		}))
		a.stop()
		synctest.Wait()
		lease := c.lease()
		lease.Spec.HolderIdentity = new("successor")
		_, err := c.leases.Update(c.Context(), lease, metav1.UpdateOptions{})
		c.must(err)
		c.must(a.exit())
		if got := c.holder(); got != "successor" {
			c.Errorf("holder = %q", got)
		}
	})
}
