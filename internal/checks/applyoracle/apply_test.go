package applyoracle

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// applyStep applies a variant to the child, and judges the result.
type applyStep struct {
	variant variant
	// crashes has the controller die after the first write, if the Apply needs more than one.
	crashes bool
}

func (s applyStep) take(r *run) *failure {
	variant := r.variant(s.variant)
	// A plain create, which owes nothing to the library, shows what the variant means.
	want, err := r.blank.create(ourManager, variant)
	if refused(err) {
		r.counts["invalid variants"]++
		r.applied = nil
		return nil
	}
	r.tell("we apply %s", r.describe(variant))
	r.counts["applies"]++
	j := newJudge(r, r.ledger, variant, want, r.live)
	ordinary, verdict := r.live == nil || !r.disturbed && j.plainApplyWouldDo(), r.relation.prepare(j)
	result := r.program.apply(r.lane, order{form: r.form(), at: r.child, variant: variant, crashes: s.crashes, live: r.live, ownership: r.relation.ownership()})
	before := r.live
	if len(result.states) > 0 {
		r.live = result.states[len(result.states)-1]
	}
	if result.crashed {
		r.tell("the controller crashes after the first write, and restarts")
		r.counts["crashes"]++
		r.ledger.interrupted(variant, before, r.live)
		r.applied, r.disturbed, r.undisturbedBy, r.program = nil, true, nil, nil
		return nil
	}
	if f := thirdTemplate(before, result); f != nil {
		return f
	}
	if result.err != nil {
		r.tell("Apply fails: %v", result.err)
		r.counts["errors"]++
		f := verdict.judgeError(result.err, r.live)
		r.applied, r.disturbed, r.undisturbedBy = nil, true, nil
		r.ledger.keep(r.kind.fields(r.live))
		return f
	}
	if f := verdict.judge(r.live); f != nil {
		f.detail += "\nwrites: " + strings.Join(result.writes, "; ")
		return f
	}
	if ordinary {
		if r.counts["ordinary changes"]++; len(result.writes) > 1 {
			return tooManyWrites("an ordinary change costs more than one write", result)
		}
	}
	r.ledger.applied(variant, before, r.live)
	r.ledger.applier = r.program
	r.applied, r.undisturbedBy = variant, r.program
	return r.applyAgain("a second Apply writes")
}

// describe gives a variant whole, or by how it differs from the last.
func (r *run) describe(variant object) string {
	if r.applied == nil {
		return compact(variant)
	}
	was, now := r.kind.fields(r.applied), r.kind.fields(variant)
	if changes := differences(was, now); changes != nil {
		return "the same, but " + strings.Join(changes, "; ")
	} else if !reflect.DeepEqual(r.applied, variant) {
		return compact(variant)
	}
	return "the same"
}

func differences(was, now fields) (changes []string) {
	for _, path := range was.paths() {
		if f := was[path]; !now.has(path) && (len(f.path) == 1 || now.has(f.parent())) {
			changes = append(changes, "no "+path)
		}
	}
	for _, path := range now.paths() {
		if f := now[path]; !was.agree(now, path) && (len(f.path) == 1 || was.has(f.parent())) {
			changes = append(changes, path+" = "+now.show(path))
		}
	}
	return changes
}

func (r *run) applyAgain(rule string) *failure {
	result := r.program.apply(r.lane, order{form: r.form(), at: r.child, variant: r.applied, live: r.live, ownership: r.relation.ownership()})
	if result.err == nil && result.writes == nil {
		return nil
	}
	f := tooManyWrites(rule, result)
	if len(result.states) > 0 {
		last := result.states[len(result.states)-1]
		f.detail += fmt.Sprint("\nchanges: ", differences(r.kind.fields(r.live), r.kind.fields(last)))
		r.live = last
	}
	return f
}

func tooManyWrites(rule string, result result) *failure {
	return &failure{rule: rule, detail: fmt.Sprintf("writes: %s\nerror: %v", strings.Join(result.writes, "; "), result.err)}
}

// thirdTemplate looks for a Pod template that is neither the one before an Apply nor the one after.
func thirdTemplate(before object, result result) *failure {
	for _, path := range [][]string{{"spec", "template"}, {"spec", "jobTemplate"}} {
		template := func(obj object) any {
			found, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
			return found
		}
		for _, state := range result.states {
			last := template(result.states[len(result.states)-1])
			if result.err != nil { // A failed Apply has no right template but the old one.
				last = template(before)
			}
			if now := template(state); !reflect.DeepEqual(now, template(before)) && !reflect.DeepEqual(now, last) {
				return &failure{rule: "a wrong template was stored for a while", detail: fmt.Sprintf("error: %v\n-right +wrong:\n%s", result.err, cmp.Diff(last, now))}
			}
		}
	}
	return nil
}

// freshApply applies the last variant elsewhere. It is held to the same plain create as the child was.
type freshApply struct{}

func (freshApply) take(r *run) *failure {
	if r.applied == nil {
		return nil
	}
	at := r.newAddress(elsewhere)
	result := r.program.apply(r.lane, order{form: r.form(), at: at, variant: r.applied, ownership: r.relation.ownership()})
	if result.err != nil || len(result.writes) != 1 {
		return tooManyWrites("a fresh Apply is not one write that succeeds", result)
	}
	fresh := result.states[0]
	must(nil, at.remove(fresh))
	f := r.relation.prepare(newJudge(r, ledger{kind: r.kind}, r.applied, must(r.blank.create(ourManager, r.applied)), nil)).judge(fresh)
	if f != nil {
		r.tell("we apply the same elsewhere")
	}
	return f
}

// silentApply applies the last variant again, after a restart.
type silentApply struct{}

func (silentApply) take(r *run) *failure {
	if r.applied == nil {
		return nil
	}
	r.tell("we apply the same")
	r.counts["silent restarts"]++
	return r.applyAgain("an Apply after a restart writes")
}
