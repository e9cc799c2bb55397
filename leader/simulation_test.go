package leader_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// The seed fixes the schedule of faults. Jitter and the order of goroutines
// within an instant still vary.
func TestTermsNeverOverlap(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inMemory(t, func(c *cluster) {
				s := &simulation{cluster: c, random: rand.New(rand.NewPCG(seed, 0)), deletes: seed%2 == 1}
				s.run()
			})
		})
	}
}

type simulation struct {
	*cluster
	random   *rand.Rand
	deletes  bool
	inFlight sync.WaitGroup

	mu      sync.Mutex
	last    *leader.Term
	history []string
}

// process is a replica whose network, and whose progress, can be interrupted.
type process struct {
	*replica
	mu      sync.Mutex
	network fault
	deaf    bool // its open watch gets nothing
	wakes   time.Time
}

func (s *simulation) run() {
	processes := []*process{s.spawn(), s.spawn(), s.spawn()}
	time.Sleep(5 * time.Second)
	for range 60 {
		i := s.random.IntN(len(processes))
		for j, p := range processes {
			if p.Status().Leading && s.random.IntN(2) == 0 {
				i = j
			}
		}
		processes[i] = s.disturb(processes[i])
		time.Sleep(s.upTo(12 * time.Second))
	}

	for _, p := range processes {
		p.connect(nil, false)
	}
	time.Sleep(90 * time.Second)
	leaders := 0
	for _, p := range processes {
		if p.Status().Leading {
			leaders++
		}
	}
	if leaders != 1 {
		s.Errorf("%d leaders after the faults ended", leaders)
	}
	for _, p := range processes {
		s.must(p.exit())
	}
	s.inFlight.Wait()
	if s.Failed() {
		for _, line := range s.history {
			s.Log(line)
		}
	}
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *simulation) note(p *process, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, fmt.Sprint(time.Now().Format("04:05.000 "), p.Identity(), " ", what))
}

// disturb returns p, or the process that replaces it.
func (s *simulation) disturb(p *process) *process {
	faults := []string{"heal", "heal", "heal", "partition", "refuse", "lose answers", "delay requests", "delay answers", "no watch", "pause", "crash", "stop"}
	if s.deletes {
		faults = append(faults, "delete", "delete")
	}
	what, d := faults[s.random.IntN(len(faults))], s.upTo(30*time.Second)
	s.note(p, fmt.Sprint(what, " ", d))
	switch what {
	case "heal":
		p.connect(nil, false)
	case "partition":
		p.connect(hang, true)
	case "refuse":
		p.connect(func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errors.New("refused") }, true)
	case "lose answers":
		p.connect(only(isWrite, loseAnswer), false)
	case "delay requests":
		p.connect(only(isWrite, s.late(d)), false)
	case "delay answers":
		p.connect(func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			defer time.Sleep(d / 4)
			return server.RoundTrip(r)
		}, false)
	case "no watch":
		p.connect(noWatch, true)
	case "pause":
		p.mu.Lock()
		p.wakes = time.Now().Add(d)
		p.mu.Unlock()
	case "delete":
		if err := s.leases.Delete(s.Context(), leaseName, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			s.must(err)
		}
	case "crash":
		p.connect(hang, true)
		fallthrough
	case "stop":
		// A process that has never seen the Lease, while it is missing and no one
		// can put it back, is the documented exception.
		if _, err := s.leases.Get(s.Context(), leaseName, metav1.GetOptions{}); err == nil {
			p.stop()
			return s.spawn()
		}
	}
	return p
}

// late delivers a request after d, even if its sender has given up.
func (s *simulation) late(d time.Duration) fault {
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		var response *http.Response
		var err error
		delivered := make(chan struct{})
		s.inFlight.Go(func() {
			defer close(delivered)
			time.Sleep(d)
			if response, err = server.RoundTrip(r.WithContext(context.Background())); err == nil { //nolint:bodyclose // It is closed on the next line.
				defer response.Body.Close()
				body, _ := io.ReadAll(response.Body)
				response.Body = io.NopCloser(bytes.NewReader(body))
			}
		})
		select {
		case <-delivered:
			return response, err
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func (s *simulation) spawn() *process {
	p, drain := new(process), s.upTo(4*time.Second)
	s.start(func(r *replica) { p.replica = r }, with(p.roundTrip), doing(func(ctx context.Context, term *leader.Term) error {
		s.note(p, fmt.Sprint("begins term ", term.Number()))
		s.begin(term)
		<-ctx.Done()
		time.Sleep(drain)
		p.whilePaused()
		return nil
	}))
	time.Sleep(time.Millisecond) // It reads the Lease.
	return p
}

// begin checks the claim. A term that fails Check does so for ever, so it is
// enough to look at the one before.
func (s *simulation) begin(term *leader.Term) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && s.last.Check() == nil {
		s.Errorf("term %d began during term %d", term.Number(), s.last.Number())
	}
	if s.last != nil && !s.deletes && term.Number() <= s.last.Number() {
		s.Errorf("term %d follows term %d", term.Number(), s.last.Number())
	}
	s.last = term
}

func (p *process) connect(network fault, deaf bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network, p.deaf = network, deaf
}

// whilePaused blocks whatever the context says, as a frozen process does.
func (p *process) whilePaused() {
	p.mu.Lock()
	wakes := p.wakes
	p.mu.Unlock()
	time.Sleep(time.Until(wakes))
}

func (p *process) roundTrip(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	p.mu.Lock()
	network, paused := p.network, time.Now().Before(p.wakes)
	p.mu.Unlock()
	if network == nil {
		network = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if paused && !isWatch(r) {
				r = r.WithContext(context.Background()) // Its timeout has not fired yet.
			}
			return server.RoundTrip(r)
		}
	}
	if isWrite(r) {
		p.whilePaused() // between deciding and writing
	}
	response, err := network(r, server)
	p.whilePaused() // between an answer and acting on it
	if err == nil && isWatch(r) {
		response.Body = deafBody{response.Body, p}
	}
	return response, err
}

type deafBody struct {
	io.ReadCloser
	p *process
}

func (b deafBody) Read(into []byte) (int, error) {
	for {
		n, err := b.ReadCloser.Read(into)
		b.p.mu.Lock()
		deaf := b.p.deaf
		b.p.mu.Unlock()
		if !deaf || err != nil {
			return n, err
		}
	}
}
