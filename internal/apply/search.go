package apply

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// maxDryRuns bounds one search. One obstacle near the field that the server names takes about three.
const maxDryRuns = 80

// search finds a smallest set of removals with which try returns nil.
type search struct {
	try   func(without []fieldset.Path) error
	parts func(fieldset.Path) []fieldset.Path
	// refusal is the answer for what has been removed so far.
	refusal error
	// blame is the causes of the first refusal.
	blame       []metav1.StatusCause
	firstDenied bool
	tries       int
	// denial is admission's refusal of an object that had passed validation.
	denial error
	// err is a failure that says nothing about the object, and ends the search.
	err error
}

var errTooManyTries = errors.New("too many dry runs")

func (s *search) run(groups [][]fieldset.Path) (removed []fieldset.Path, found bool, _ error) {
	for i := 0; i < len(groups) && s.refusal != nil; i++ {
		removed = s.widen(removed, groups[i])
	}
	if s.refusal == nil {
		if removed = s.refine(nil, s.least(nil, removed)); s.verdict() == nil { // The first refusal was a passing one.
			removed = nil
		}
	}
	if s.err != nil && !errors.Is(s.err, errTooManyTries) {
		return nil, false, s.err
	} else if s.err != nil || s.refusal != nil {
		return nil, false, s.denial
	}
	return removed, true, nil
}

// least is narrow, but takes the server's word if it blames more candidates than could be tried one by one.
func (s *search) least(fixed, candidates []fieldset.Path) []fieldset.Path {
	const few = 4
	blamed := slices.DeleteFunc(slices.Clone(candidates), func(p fieldset.Path) bool {
		return !slices.ContainsFunc(s.blame, func(c metav1.StatusCause) bool { return distance(p, c) < 0 })
	})
	if len(blamed) > few && s.verdict(fixed, blamed) == nil {
		return blamed
	}
	return s.narrow(fixed, candidates)
}

func (s *search) verdict(without ...[]fieldset.Path) error {
	if s.tries++; s.err == nil && s.tries > maxDryRuns {
		s.err = errTooManyTries
	}
	if s.err != nil {
		return s.err
	}
	err := s.try(slices.Concat(without...))
	if err != nil && !refused(err) {
		s.err = err
	} else if denied(err) && !s.firstDenied {
		s.denial = err
	}
	return err
}

// widen adds to removed all of more that does not make matters worse, as removing an immutable field would.
func (s *search) widen(removed, more []fieldset.Path) []fieldset.Path {
	if s.refusal == nil || s.err != nil {
		return removed
	}
	if verdict := s.verdict(removed, more); verdict == nil || !worse(verdict, s.refusal) {
		s.refusal = verdict
		return slices.Concat(removed, more)
	} else if len(more) == 1 {
		return removed
	}
	return s.widen(s.widen(removed, more[:len(more)/2]), more[len(more)/2:])
}

var index = regexp.MustCompile(`\[\d+\]`)

// worse reports whether a refusal has a new cause. That may only have come to light, if an earlier one has gone.
func worse(now, before error) bool {
	has := func(refusal error, c metav1.StatusCause) bool {
		return slices.ContainsFunc(causesOf(refusal), func(other metav1.StatusCause) bool {
			return other.Type == c.Type && index.ReplaceAllString(other.Field, "") == index.ReplaceAllString(c.Field, "") &&
				aboutAChange.MatchString(other.Message) == aboutAChange.MatchString(c.Message)
		})
	}
	stillThere := !slices.ContainsFunc(causesOf(before), func(c metav1.StatusCause) bool { return !has(now, c) })
	return slices.ContainsFunc(causesOf(now), func(c metav1.StatusCause) bool {
		return !has(before, c) && (stillThere || aboutAChange.MatchString(c.Message) || c.Type == metav1.CauseTypeFieldValueRequired)
	})
}

// narrow returns those of candidates that are needed beside fixed, and prefers the first. Removing
// both is accepted, and removing fixed alone is not. This is Junker's QuickXplain.
func (s *search) narrow(fixed, candidates []fieldset.Path) []fieldset.Path {
	if len(candidates) <= 1 || s.err != nil {
		return candidates
	}
	first, second := candidates[:len(candidates)/2], candidates[len(candidates)/2:]
	if s.verdict(fixed, first) == nil {
		return s.narrow(fixed, first)
	}
	second = s.narrow(slices.Concat(fixed, first), second)
	if s.verdict(fixed, second) == nil {
		return second
	}
	return slices.Concat(s.narrow(slices.Concat(fixed, second), first), second)
}

// refine replaces each obstacle by some of its parts where that is enough, so that
// a sidecar loses a mount of a volume that has gone, and stays itself.
func (s *search) refine(fixed, obstacles []fieldset.Path) (done []fieldset.Path) {
	for i, whole := range obstacles {
		rest, parts := slices.Concat(fixed, done, obstacles[i+1:]), s.parts(whole)
		if len(parts) == 0 || s.verdict(rest, parts) != nil {
			done = append(done, whole)
			continue
		}
		needed := s.refine(rest, s.least(rest, parts))
		deeper := slices.ContainsFunc(needed, func(p fieldset.Path) bool { return len(p) > len(whole)+1 })
		if len(needed) == len(parts) && !deeper && whole[len(whole)-1].Item == nil {
			needed = []fieldset.Path{whole} // It would be left empty.
		}
		done = append(done, needed...)
	}
	return done
}
