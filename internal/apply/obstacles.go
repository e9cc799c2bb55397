package apply

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// The server validates our fields together with defaults and with other writers' fields, and no
// schema says which of them exclude each other. So dry runs find out what is in the way.

// refused reports whether err is a verdict on the object's contents.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || (apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) && denied(err)
}

var (
	aboutAChange = regexp.MustCompile(`(?i)immutable|(may not|cannot|can not|must not) (change|be (changed|modified|updated))|updates to .* forbidden|failed rule: (self == oldSelf|oldSelf == self)$`)
	quoted       = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// forbidsChange reports whether a cause is about the change of a value, and not the value. That may be quoted in it.
func forbidsChange(c metav1.StatusCause) bool {
	return aboutAChange.MatchString(quoted.ReplaceAllString(c.Message, ""))
}

// removalMayHelp is false if the server refuses a change as such, or the object's size. Neither is a clash.
func removalMayHelp(refusal error) bool {
	return slices.ContainsFunc(causesOf(refusal), func(c metav1.StatusCause) bool {
		return !forbidsChange(c) && c.Type != metav1.CauseTypeTooLong && c.Type != metav1.CauseTypeTooMany
	})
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

func (d *draft) mayRemove(s suspect, refusal error) bool {
	const reachOfADefault = 2
	parent, name := s.path.Tail()
	marker := parent == "labels" || parent == "annotations" || name == "labels" || name == "annotations"
	// Without managedFields, nothing shows that a field with no owner is a default.
	isDefault := s.owners == 0 && (d.stored.Mine != nil || len(d.stored.Others) > 0)
	switch {
	case !isDefault && !d.child():
		return false
	case denied(refusal): // A policy is obeyed: removing its lock would only get round it.
		return !marker && (s.distance < 0 || mentions(refusal, s.path))
	case isDefault:
		return !marker && s.distance <= reachOfADefault
	}
	return !marker || s.distance < 0 || strings.Contains(refusal.Error(), name)
}

var (
	denial = regexp.MustCompile(`(?s)denied (?:the )?request:?(.*)`)
	word   = regexp.MustCompile(`[\w-]+`)
)

// denied reports whether err comes from an admission webhook or policy.
func denied(err error) bool { return err != nil && denial.MatchString(err.Error()) }

// mentions reports whether a denial has the name of the field at p or, for a list item, the item's own name.
func mentions(refusal error, p fieldset.Path) bool {
	last := p[len(p)-1]
	item, _ := last.Item.(map[string]any)
	return slices.Contains(word.FindAllString(denial.FindStringSubmatch(refusal.Error())[1], -1), cmp.Or(last.Field, text(item, "name")))
}

// suspects returns groups of what may be removed, the likeliest first.
func (d *draft) suspects(refusal error) (groups [][]fieldset.Path) {
	var all []suspect
	for _, p := range d.Extras {
		s := suspect{path: p, distance: math.MaxInt, owners: min(1, len(d.stored.Others.At(p)))}
		for _, cause := range causesOf(refusal) {
			s.distance = min(s.distance, distance(p, cause))
		}
		if d.mayRemove(s, refusal) {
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

// obstacles returns the least that has to go for try to accept the draft, which may be nothing.
func (d *draft) obstacles(refusal error, try func(map[string]any) error) (_ []fieldset.Path, found bool, _ error) {
	s := &search{refusal: refusal, blame: causesOf(refusal), firstDenied: denied(refusal), parts: func(p fieldset.Path) []fieldset.Path { return d.stored.Others.Parts(p, d.Object) }}
	s.try = func(without []fieldset.Path) error { return try(fieldset.Without(d.Object, without)) }
	return s.run(d.suspects(refusal))
}

// explain adds what a refusal can leave open: the fields that would change, and who else has a say.
func (j *job) explain(err error, desired fieldset.Desired, live *cache.Entry) error {
	const most = 5
	if !refused(err) {
		return err
	}
	var changed []string
	for _, p := range desired.Differences(j.stored(live)) {
		if len(p) > 0 && slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool { return distance(p, c) == 0 }) {
			changed = append(changed, p.String())
		}
	}
	if len(changed) > 0 {
		err = fmt.Errorf("%w; the change is to %s", err, strings.Join(changed[:min(most, len(changed))], ", "))
	}
	if j.child() && j.Replace == "" && immutableField(err) != "" {
		err = fmt.Errorf("%w; to have the child deleted and created again, apply it through Kind.Replacing", err)
	}
	if others := slices.DeleteFunc(live.Managers(), func(m string) bool { return m == j.manager }); len(others) > 0 && !j.child() {
		err = fmt.Errorf("%w; a field of %s may be in the way, and with Unowned none is removed", err, strings.Join(others, " or "))
	}
	return err
}
