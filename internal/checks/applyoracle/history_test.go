package applyoracle

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// history is what happens to one child. Its last steps are an Apply, a restart, and the same Apply.
type history struct {
	seed     uint64
	kind     *kind
	way      way
	mode     controller.Mode
	relation relation
	steps    []step
	// pinned has the choices that shrinking has fixed at their simplest, in every variant.
	pinned []string
}

// step is one event in a history. It returns how the promise was broken, if it was.
type step interface{ take(*run) *failure }

func (h history) form() form { return form{h.kind.gvk, h.way, h.mode} }

func drawHistory(seed uint64, kinds []*kind) history {
	r := rand.New(rand.NewPCG(seed, 0))
	h := history{seed: seed, kind: kindOf(seed, kinds), way: []way{asTyped, asTyped, asTyped, asUnstructured, asUnstructured, asConfiguration}[r.IntN(6)], relation: owned{}}
	variant := func() variant { return variant{r.Uint64(), []uint64{10, 25, 60}[r.IntN(3)]} }
	// A controller that is running soon applies the same again, and so comes to share fields.
	mostly := func(s step) {
		if r.IntN(3) > 0 {
			h.steps = append(h.steps, s)
		}
	}
	last, restarts := applyStep{variant: variant()}, 0
	if r.IntN(4) == 0 {
		h.steps = []step{adoption{last.variant, []string{"helm", "helm", forerunner}[r.IntN(3)], r.IntN(2) == 0}}
		h.relation = owned{controller.Adopt}
		mostly(last)
	} else {
		h.steps = []step{last}
	}
	for range r.IntN(7) {
		if h.kind.Replicas != "" && r.IntN(6) == 0 {
			h.steps = append(h.steps, scaling{4 + r.IntN(4)})
		}
		how, pick := means(r.IntN(3)), r.Uint64()
		switch n := r.IntN(20); {
		case n < 4:
			last = applyStep{variant: variant()}
			h.steps = append(h.steps, last)
		case n < 9:
			h.steps = append(h.steps, edit{transplant{variant()}, how, pick})
		case n < 10:
			h.steps = append(h.steps, edit{deletion{}, how % byApply, pick})
		case n < 12:
			h.steps = append(h.steps, edit{[]editor{rekeying{}, rekeying{}, repetition{}}[r.IntN(3)], how % byApply, pick})
			mostly(last)
		case n < 14:
			h.steps = append(h.steps, edit{addition{}, how, pick})
		case n < 17:
			h.steps = append(h.steps, restore{wiped: r.IntN(2) == 0})
			mostly(last)
		case restarts == 2:
		case n < 19:
			restarts++
			last = applyStep{variant: variant()}
			h.steps = append(h.steps, applyStep{variant: last.variant, crashes: true})
			mostly(last)
		default:
			restarts++
			h.steps = append(h.steps, restart{})
		}
	}
	if r.IntN(4) > 0 {
		last = applyStep{variant: variant()}
	}
	if _, adopted := h.steps[0].(adoption); !adopted && r.IntN(8) == 0 {
		h.relation = unowned{}
	}
	if r.IntN(8) == 0 {
		h.mode = controller.MetadataOnly
	}
	h.steps = append(h.steps, last, freshApply{}, restart{}, silentApply{})
	return h
}

func kindOf(seed uint64, kinds []*kind) *kind { return kinds[seed%uint64(len(kinds))] }

// variant is one object of a history. It makes the history's own choices, except for a share of them.
type variant struct{ seed, percent uint64 }

// draw returns the object, and the choices that were not the simplest.
func (h history) draw(v variant) (obj object, choices []string) {
	obj = h.kind.draw(func(place string, n int) int {
		if slices.Contains(h.pinned, place) || h.way == asTyped && strings.Contains(place, "+zero") {
			return 0
		}
		seed, scale := h.seed, uint64(100)
		if strings.Contains(place, "~") {
			scale = 2000
		}
		if hash(v.seed, "differs", place)%scale < v.percent {
			seed = v.seed
		}
		choice := int(hash(seed, place) % uint64(n))
		if choice > 0 {
			choices = append(choices, place)
		}
		return choice
	})
	return obj, choices
}

// hash stands in for a stream of random numbers, so that taking one draw out leaves the others as they were.
func hash(seed uint64, what ...string) uint64 {
	sum := sha256.Sum256(fmt.Append(nil, seed, what))
	return binary.BigEndian.Uint64(sum[:])
}
