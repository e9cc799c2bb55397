package applyoracle

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// judge holds the result of one Apply to the promise.
type judge struct {
	run    *run
	kind   *kind
	ledger ledger
	// variant is what is applied, fresh is what the server makes of it alone, and before is the child, or nil.
	variant, fresh, before object
	named, want, was       fields
}

func newJudge(r *run, l ledger, variant, fresh, before object) judge {
	k := r.kind
	return judge{r, k, l, variant, fresh, before, k.named(variant), k.fields(fresh), k.fields(before)}
}

// rule is a part of the promise. It gets the child after the Apply, and its fields.
type rule func(object, fields) *failure

func (j judge) firstBroken(child object, rules ...rule) *failure {
	got := j.kind.fields(child)
	for _, rule := range rules {
		if f := rule(child, got); f != nil {
			return f
		}
	}
	return nil
}

// judge returns the first way in which child breaks the promise, or nil.
func (j judge) judge(child object) *failure {
	return j.firstBroken(child, j.isOurChild, j.namedIsEqual, j.replicasAreKept, j.extrasAreExplained, j.orderIsKept, j.additionsStay, j.rekeyedItemGoes)
}

func (j judge) isOurChild(child object, _ fields) *failure {
	if owner := metav1.GetControllerOf(meta(child)); owner == nil || owner.Name != laneName(j.run.lane) {
		return &failure{rule: "the object is not our child", detail: compact(child["metadata"])}
	}
	return nil
}

func (j judge) fail(rule, path string, got fields) *failure {
	f := got[path]
	if f.path == nil {
		f = j.was[path]
	}
	if f.path == nil {
		f = j.named[path]
	}
	if f.path == nil {
		f = j.want[path]
	}
	return &failure{rule, f.name(), fmt.Sprintf("%s\n  before: %s\n  after:  %s\n  fresh:  %s\nfrom fresh to the child: %s",
		path, j.was.show(path), got.show(path), j.want.show(path), strings.Join(differences(j.want, got), "; "))}
}

func (j judge) namedIsEqual(_ object, got fields) *failure {
	for _, path := range j.named.paths() {
		// Others may add to a map or a keyed list that we name as empty.
		if (j.named[path].leaf || j.want.has(path)) && !j.want.agree(got, path) {
			return j.fail("a named field differs:", path, got)
		}
	}
	return nil
}

func (j judge) letsGoOfReplicas() bool {
	return j.was.has(j.kind.Replicas) && !j.named.has(j.kind.Replicas)
}

func (j judge) replicasAreKept(_ object, got fields) *failure {
	if j.letsGoOfReplicas() && !j.was.agree(got, j.kind.Replicas) {
		return j.fail("the replica count has changed:", j.kind.Replicas, got)
	}
	return nil
}

// extrasAreExplained needs an exception for each difference in a field that the variant does not name.
func (j judge) extrasAreExplained(child object, got fields) *failure {
	differs := false
	for _, path := range got.paths() {
		if j.named.has(path) || j.want.agree(got, path) {
			continue
		}
		differs = true
		if j.isExplained(path, got) || j.before != nil && j.isDefault(path, child, got) {
			continue
		}
		if j.ledger.origins[path] == ours {
			return j.fail("a field that we stopped naming stays:", path, got)
		}
		return j.fail("nothing explains a field:", path, got)
	}
	// The server defaults at every write, so a default can be missing only because another field
	// differs, or because another writer has set one beside it that the server would have set too.
	for _, path := range j.want.paths() {
		f := j.want[path]
		if differs || got.has(path) || j.kind.allocates(path) || len(f.path) > 1 && !got.has(f.parent()) {
			continue
		}
		if !slices.ContainsFunc(got.below(f.parent()), func(other string) bool {
			return got[other].parent() == f.parent() && j.ledger.isForeign(other) && !j.named.has(other)
		}) {
			return j.fail("a default is missing:", path, got)
		}
	}
	return nil
}

func (j judge) isExplained(path string, got fields) bool {
	f, from := got[path], j.ledger.origins[path]
	switch {
	case j.letsGoOfReplicas() && (path == j.kind.Replicas || isBelow(j.kind.Replicas, path)):
		return true
	case from == unknown && !f.leaf && len(got.below(path)) > 0:
		return true // Its parts are judged.
	case j.ledger.applier != j.run.program && !f.leaf && !f.isItem() && reflect.DeepEqual(f.value, []any{}) && !j.want.has(path):
		return true // No apply can own an empty keyed list, so after a restart nothing shows that it was ours.
	case from == ours && reflect.DeepEqual(f.value, object{}) && j.was.agree(got, path) && j.run.applied != nil && !reflect.DeepEqual(j.kind.named(j.run.applied)[path].value, object{}):
		return true // What we named in it was gone already, or was an empty keyed list, so no one owns it.
	case from == defaulted && path == j.kind.Derived:
		return false
	case from != ours:
		return j.kind.allocates(path) || from != unknown && j.was.agree(got, path)
	}
	// A map or a list of ours stays for the sake of what others have in it. An item of ours does not.
	return !f.isItem() && slices.ContainsFunc(got.below(path), func(part string) bool {
		return j.ledger.isForeign(part) || j.kind.allocates(part)
	})
}

// isDefault asks whether the server would put a field into an object that is otherwise like child.
func (j judge) isDefault(path string, child object, got fields) bool {
	rest := without(content(child), got[path].path)
	if alias := aliasOf(got[path]); alias != nil {
		rest = without(rest, alias)
	}
	for other, f := range got {
		if j.kind.allocates(other) && !j.named.has(other) {
			rest = without(rest, f.path)
		}
	}
	made, err := j.run.blank.create("probe", rest)
	return !refused(err) && j.kind.fields(made).agree(got, path)
}

func (j judge) orderIsKept(_ object, got fields) *failure {
	lists := map[string][]string{}
	for path, f := range j.named {
		if f.isItem() && j.want.has(path) {
			lists[f.parent()] = append(lists[f.parent()], path)
		}
	}
	by := func(in fields) func(a, b string) int {
		return func(a, b string) int { return cmp.Compare(in[a].index, in[b].index) }
	}
	for _, list := range slices.Sorted(maps.Keys(lists)) {
		if slices.SortFunc(lists[list], by(j.want)); !slices.IsSortedFunc(lists[list], by(got)) {
			return j.fail("our items are out of order:", list, got)
		}
	}
	return nil
}

// additionsStay puts back what other writers have lost. If the server accepts it, it did not clash.
func (j judge) additionsStay(child object, got fields) *failure {
	lost := map[string][]string{} // by the outermost field that has gone or changed
	for _, path := range j.was.paths() {
		f := j.was[path]
		if j.was.agree(got, path) || j.named.has(path) {
			continue
		}
		if path == j.kind.Derived && j.want.agree(got, path) && slices.ContainsFunc(j.want[path].value.([]any), func(wanted any) bool {
			return !slices.Contains(f.value.([]any), wanted) && j.named.has(".spec."+strings.ToLower(wanted.(string)))
		}) {
			continue // The server accepts it, but it turns off rules of ours.
		}
		if f.isItem() && (f.name() == "finalizers" || f.name() == "ownerReferences") {
			return j.fail("another's entry was removed:", path, got)
		}
		if top, excused := j.outermostLoss(f.path, got); j.ledger.origins[path] == theirs && !excused && (f.leaf || len(j.was.below(path)) == 0) {
			lost[top] = append(lost[top], path)
		}
	}
	for _, top := range slices.Sorted(maps.Keys(lost)) {
		mended := child
		for _, path := range lost[top] {
			mended = with(mended, j.was[path].path, j.was[path].value)
		}
		stored, err := j.run.child.dry().update("probe", mended)
		if refused(err) {
			continue
		}
		now := j.kind.fields(stored)
		if j.namedIsEqual(stored, now) == nil && !slices.ContainsFunc(lost[top], func(path string) bool { return !j.was.agree(now, path) }) {
			return j.fail("an addition that did not clash is gone:", lost[top][0], got)
		}
	}
	return nil
}

// outermostLoss returns the first field on the way to path that differs now. The loss is
// excused if it lies in an item that was not theirs and has gone, or in a value that we name whole.
func (j judge) outermostLoss(path fieldpath.Path, got fields) (top string, excused bool) {
	for i := range path {
		if part := path[:i+1].String(); !j.was.agree(got, part) {
			top = cmp.Or(top, part)
			excused = excused || j.was[part].isItem() && j.ledger.origins[part] != theirs || j.named[part].leaf
		}
	}
	return top, excused
}

func (j judge) rekeyedItemGoes(_ object, got fields) *failure {
	item := j.ledger.rekeyed
	if item != nil && j.run.mode == controller.MetadataOnly && slices.ContainsFunc(j.named.below(item.from), func(path string) bool {
		return j.named.has(path) && j.named[path].leaf && !reflect.DeepEqual(j.named[path].value, j.was[strings.Replace(path, item.from, item.to, 1)].value) &&
			!strings.Contains(item.from[strings.LastIndex(item.from, "["):], j.named[path].name()+"=")
	}) {
		return nil // The cache never had the item's values, and the variant has others.
	}
	if item != nil && item.program == j.run.program && j.named.has(item.from) && !j.named.has(item.to) && got.has(item.to) {
		f := j.fail("an item whose key was edited stays, though the controller ran", item.to, got)
		f.field = ""
		return f
	}
	return nil
}

// plainApply returns what one server-side apply of the variant would make of the child, or nil if it is refused.
func (j judge) plainApply() object {
	if repeatsAKey(j.kind, j.variant) {
		return nil
	}
	result, err := j.run.child.dry().apply(j.run.relation.manager(laneName(j.run.lane)), content(j.variant))
	if refused(err) {
		return nil
	}
	return result
}

// plainApplyWouldDo reports whether one server-side apply of the variant would keep the promise.
func (j judge) plainApplyWouldDo() bool {
	if j.letsGoOfReplicas() && j.ledger.origins[j.kind.Replicas] == ours {
		return false
	}
	// The server makes null of an object whose last member goes, and only a default can hide that.
	for path, f := range j.named {
		if members, ok := f.value.(map[string]any); ok && len(members) == 0 && len(j.was.below(path)) > 0 {
			return false
		}
	}
	result := j.plainApply()
	if result == nil {
		return false
	}
	got := j.kind.fields(result)
	return j.namedIsEqual(result, got) == nil && j.replicasAreKept(result, got) == nil && j.extrasAreExplained(result, got) == nil &&
		!slices.ContainsFunc(j.was.paths(), func(path string) bool {
			return j.ledger.origins[path] == theirs && !j.named.has(path) && !got.has(path)
		})
}

// judgeError accepts an error only if not even an update reaches the variant, and only if it names a field in the way.
func (j judge) judgeError(err error, child object) *failure {
	obstacles := j.obstacles(child)
	switch {
	case obstacles == nil:
		return &failure{"Apply fails, though the variant can be reached:", complaint(err), "error: " + err.Error()}
	case !slices.ContainsFunc(obstacles, func(name string) bool { return strings.Contains(err.Error(), name) }):
		return &failure{"the error does not name the field:", obstacles[0], fmt.Sprintf("in the way: %v\nerror: %v", obstacles, err)}
	}
	return nil
}

// obstacles returns the fields that keep an update from replacing child by the variant.
func (j judge) obstacles(child object) (names []string) {
	if child == nil {
		return nil
	}
	replacement := content(j.variant)
	for path, f := range j.was {
		if j.kind.allocates(path) && !j.named.has(path) && j.ledger.origins[path] != ours && j.want.has(path) {
			replacement = with(replacement, f.path, f.value)
		}
	}
	// Dropping a whole spec skips the rules about changes in it, but is no way out while others have fields there.
	if replacement["spec"] == nil && slices.ContainsFunc(j.was.below(".spec"), j.ledger.isForeign) {
		replacement["spec"] = object{}
	}
	meta(replacement).SetResourceVersion(meta(child).GetResourceVersion())
	meta(replacement).SetFinalizers(meta(child).GetFinalizers())
	result, err := j.run.child.dry().update("probe", replacement)
	if refused(err) {
		if details := err.(apierrors.APIStatus).Status().Details; details != nil {
			for _, cause := range details.Causes {
				names = append(names, cause.Field)
			}
		}
		if names == nil { // Admission gives no causes.
			names = []string{err.Error()}
		}
		return append(names, j.pinnedByAllocation()...)
	}
	got := j.kind.fields(result)
	for _, path := range got.paths() { // The server has kept these in spite of the update.
		if f := got[path]; f.leaf && j.ledger.origins[path] == ours && j.was.agree(got, path) && !j.want.agree(got, path) {
			names = append(names, f.name())
		}
	}
	return names
}

// pinnedByAllocation returns the fields that we chose and now leave to the server, which will not choose again.
func (j judge) pinnedByAllocation() (names []string) {
	for path, f := range j.was {
		if j.kind.allocates(path) && j.ledger.origins[path] == ours && !j.named.has(path) && j.want.has(path) {
			names = append(names, f.name())
		}
	}
	return names
}

var serverComplaint = regexp.MustCompile(`[a-zA-Z]+(?:\[[^\]]*\])?: (?:Invalid|Required|Duplicate|Forbidden|Unsupported|Not found)`)

// complaint returns the gist of an error, without what differs from one history to the next.
func complaint(err error) string {
	return regexp.MustCompile(`\[[^\]]*\]`).ReplaceAllString(serverComplaint.FindString(err.Error()), "")
}
