package apply

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

func namesOf(paths []fieldset.Path) (names []string) {
	for _, p := range paths {
		names = append(names, p.String())
	}
	slices.Sort(names)
	return names
}

// searchAmong has a server that refuses an object with an obstacle, or without an immutable field.
func searchAmong(obstacles, immutable []string) *search {
	s := &search{parts: func(fieldset.Path) []fieldset.Path { return nil }}
	s.try = func(without []fieldset.Path) error {
		var causes field.ErrorList
		for _, name := range obstacles {
			if !slices.Contains(namesOf(without), name) {
				causes = append(causes, field.Forbidden(field.NewPath(name), "it clashes"))
			}
		}
		for _, name := range immutable {
			if slices.Contains(namesOf(without), name) {
				causes = append(causes, field.Forbidden(field.NewPath("spec"), "is immutable"))
			}
		}
		if causes == nil {
			return nil
		}
		return apierrors.NewInvalid(schema.GroupKind{}, "", causes)
	}
	s.refusal = s.try(nil)
	return s
}

func TestTheSearchFindsExactlyWhatIsInTheWay(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var all []fieldset.Path
		for i := range 6 + random.IntN(40) {
			all = append(all, fieldset.Fields(fmt.Sprint("f", i)))
		}
		groups := slices.Collect(slices.Chunk(slices.Clone(all), 1+random.IntN(20)+len(all)/6))
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		obstacles := namesOf(all[:1+random.IntN(3)])
		found, _, err := searchAmong(obstacles, namesOf(all[3:3+random.IntN(3)])).run(groups)
		rig.Says(t, err, "")
		rig.Equal(t, fmt.Sprint("seed ", seed), namesOf(found), obstacles)
	}
}

func TestTheSearchRemovesNothingUnlessTheServerHasAcceptedTheResult(t *testing.T) {
	groups := [][]fieldset.Path{{fieldset.Fields("a"), fieldset.Fields("b")}}
	found, solved, err := searchAmong([]string{"ours"}, nil).run(groups)
	rig.Equal(t, "solved", solved, false)
	rig.Says(t, err, "")
	rig.Equal(t, "obstacles to an apply that is invalid by itself", found, nil)

	s, tries := searchAmong([]string{"b"}, nil), 0
	judge := s.try
	s.try = func(without []fieldset.Path) error {
		if tries++; tries > 1 {
			return errors.New("the server is down")
		}
		return judge(without)
	}
	found, _, err = s.run(groups)
	rig.Says(t, err, "the server is down")
	rig.Equal(t, "obstacles after an outage", found, nil)
}
