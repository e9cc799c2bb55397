package parents

import (
	"cmp"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/children"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/rollout"
)

// refuseLoss returns an error if a doubtful answer would delete something: a child,
// a field of one, or the parent's status. A doubt about the related objects counts
// too, since the hook built its answer on them.
func (p *pass) refuseLoss(answer *protocol.Answer, wanted []children.Child) error {
	if err := p.refuseLossOfChildren(answer, wanted, func(children.ID) bool { return true }); err != nil {
		return err
	}
	if answer.Doubt != nil && answer.Status == nil && !p.Spec.Decorator && !p.leaving(answer) && p.hasStatusOfHook() {
		return answer.Doubt.Refuse("erase the parent's status")
	}
	return nil
}

// refuseLossOfChildren is refuseLoss for an answer that decides only about some children.
func (p *pass) refuseLossOfChildren(answer *protocol.Answer, wanted []children.Child, affects func(children.ID) bool) error {
	if doubt := cmp.Or(answer.Doubt, p.relatedDoubt); doubt != nil && p.writesChildren() {
		if loss := p.family.Loss(wanted, answer.UsualMethod(), affects); loss != "" {
			return doubt.Refuse(loss)
		}
	}
	return nil
}

// hasStatusOfHook reports whether the parent's status holds more than the host adds itself.
func (p *pass) hasStatusOfHook() bool {
	status, _ := p.parent.Object["status"].(map[string]any)
	for name := range status {
		if name != observedGeneration && (name != "conditions" || !rollout.IsOnlyCondition(status)) {
			return true
		}
	}
	return false
}
