package source_test

import (
	"maps"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/source"
)

func FuzzANoteKeepsItsVersionsBesideWhatIsNotUnderstood(f *testing.F) {
	for _, seed := range []string{"", "a=1 b=2", "a= =3 later\tc=4=5\n", "a=1 a=2 \xff=\u0085"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		versions := source.ParseHandover(text)
		if again := source.ParseHandover(versions.String()); !maps.Equal(again, versions) {
			t.Errorf("%q is read back as %q", versions, again)
		}
		for watch, version := range versions {
			if version == "" {
				t.Errorf("%q has an empty version, which every watch has passed", watch)
			}
		}
		versions["known"] = "7"
		if got := source.ParseHandover(text + " known=7"); !maps.Equal(got, versions) {
			t.Errorf("with one more pair, got %q, want %q", got, versions)
		}
	})
}
