package host

import (
	"context"
	"fmt"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/parents"
)

// rivals returns the controllers with which the one called name must share no parent,
// and a text that changes when they do. It reads the objects and not the instances,
// since a rival may have children already and not have started yet.
func (h *host) rivals(ctx context.Context, name string, spec api.Spec) (rivals []parents.Rival, summary string, err error) {
	if spec.Decorator { // Its attachments carry its name.
		return nil, "", nil
	}
	all, err := h.composites.List(ctx, controller.Query{})
	for _, other := range all {
		theirs, invalid := api.ParseSpec(api.CompositeKind, other.Spec.Raw)
		if invalid != nil || other.Name == name {
			continue
		}
		if rival, ok := parents.RivalOf(spec, other.Name, theirs); ok {
			rivals = append(rivals, rival)
			summary += fmt.Sprintln(other.UID, other.Generation)
		}
	}
	return rivals, summary, err
}
