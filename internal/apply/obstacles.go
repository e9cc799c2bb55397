package apply

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// The server validates our fields together with defaults and with other writers' fields, and no
// schema says which of them exclude each other. So dry runs find out what is in the way.

// maxDryRuns bounds one search. One obstacle near the field that the server names takes about three.
const maxDryRuns = 80

// refused reports whether err is a verdict on the object's contents.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || (apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) && strings.Contains(err.Error(), "denied the request")
}

var aboutAChange = regexp.MustCompile(`immutable|may not change|cannot change|updates to statefulset spec`)

// removalMayHelp is false if the server refuses a change as such, and not the object that results.
func removalMayHelp(refusal error) bool {
	return slices.ContainsFunc(causesOf(refusal), func(c metav1.StatusCause) bool { return !aboutAChange.MatchString(c.Message) })
}

func causesOf(refusal error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](refusal); ok && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0 {
		return status.ErrStatus.Details.Causes
	}
	return []metav1.StatusCause{{Message: refusal.Error()}}
}

// suspect is a value that the apply does not name.
type suspect struct {
	path fieldset.Path
	// distance is how far up from the nearest field that the server names it branches off.
	distance int
	owners   int
}

func segments(path string) []string {
	return strings.FieldsFunc(strings.TrimPrefix(path, "<nil>"), func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

// distance is -1 if cause lies within p, and 0 if p lies within cause.
func distance(p fieldset.Path, cause metav1.StatusCause) int {
	own, named, common := segments(p.String()), segments(cause.Field), 0
	for common < min(len(own), len(named)) && own[common] == named[common] {
		common++
	}
	if common == len(own) {
		return -1
	}
	return len(named) - common
}

// suspects returns groups of what may be removed, the likeliest first.
func (t *draft) suspects(refusal error) (groups [][]fieldset.Path) {
	const reachOfADefault = 2
	var all []suspect
	for _, p := range t.Extras {
		s := suspect{path: p, distance: math.MaxInt, owners: min(1, len(t.stored.Others.At(p)))}
		for _, cause := range causesOf(refusal) {
			s.distance = min(s.distance, distance(p, cause))
		}
		if s.owners > 0 && t.child() || s.owners == 0 && s.distance <= reachOfADefault && p[0].Field != "metadata" {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b suspect) int {
		return cmp.Or(a.distance-b.distance, a.owners-b.owners, strings.Compare(a.path.String(), b.path.String()))
	})
	for i, s := range all {
		if i == 0 || s.distance != all[i-1].distance {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], s.path)
	}
	return groups
}

// obstacles returns the least that has to go for the server to accept the draft, or nil if nothing helps.
func (t *draft) obstacles(ctx context.Context, refusal error) ([]fieldset.Path, error) {
	s := &search{refusal: refusal, parts: func(p fieldset.Path) []fieldset.Path { return t.stored.Others.Parts(p, t.Object) }}
	s.try = func(without []fieldset.Path) error {
		_, err := t.try(ctx, fieldset.Without(t.Object, without))
		return err
	}
	return s.run(t.suspects(refusal))
}

// search finds a smallest set of removals with which try returns nil.
type search struct {
	try   func(without []fieldset.Path) error
	parts func(fieldset.Path) []fieldset.Path
	// refusal is the answer for what has been removed so far.
	refusal error
	tries   int
	// err is a failure that says nothing about the object, and ends the search.
	err error
}

var errTooManyTries = errors.New("too many dry runs")

func (s *search) run(groups [][]fieldset.Path) ([]fieldset.Path, error) {
	var removed []fieldset.Path
	for i := 0; i < len(groups) && s.refusal != nil; i++ {
		removed = s.widen(removed, groups[i])
	}
	if s.refusal == nil {
		removed = s.refine(s.narrow(nil, removed))
	}
	if s.err != nil && !errors.Is(s.err, errTooManyTries) {
		return nil, s.err
	} else if s.err != nil || s.refusal != nil {
		return nil, nil
	}
	return removed, nil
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
func (s *search) refine(obstacles []fieldset.Path) (done []fieldset.Path) {
	for len(obstacles) > 0 {
		whole := obstacles[0]
		obstacles = obstacles[1:]
		rest, parts := slices.Concat(done, obstacles), s.parts(whole)
		if len(parts) == 0 || s.verdict(rest, parts) != nil {
			done = append(done, whole)
			continue
		}
		needed := s.narrow(rest, parts)
		if len(needed) == len(parts) && whole[len(whole)-1].Item == nil && len(s.parts(needed[0])) == 0 {
			done = append(done, whole) // It would be left empty.
		} else {
			obstacles = slices.Concat(needed, obstacles)
		}
	}
	return done
}
