package main

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// apiPlatform is fixed, so that the record is the same on every machine.
const apiPlatform = "linux/amd64"

func checkAPI(ctx context.Context, root, file string) error {
	record, err := txtar.ParseFile(file)
	if err != nil {
		return err
	}
	today, err := load(ctx, root, apiPlatform)
	if err != nil {
		return err
	}
	return compare(record, today)
}

func recordAPI(ctx context.Context, root, file string) error {
	today, err := load(ctx, root, apiPlatform)
	if err != nil {
		return err
	}
	old, err := txtar.ParseFile(file)
	if err == nil {
		err = compare(old, today)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	record, err := writeStubs(today)
	if err != nil {
		return err
	}
	// A record that left something out would let its removal pass.
	if changes, err := changesSince(record, today); err != nil {
		return fmt.Errorf("stub.go cannot express today's API: %w", err)
	} else if len(changes) > 0 {
		return fmt.Errorf("stub.go cannot express today's API: %v", changes)
	}
	return os.WriteFile(file, txtar.Format(record), 0o644)
}

func compare(record *txtar.Archive, today *program) error {
	changes, err := changesSince(record, today)
	if err != nil {
		return err
	}
	var broken []string
	for _, change := range changes {
		if !change.Compatible {
			broken = append(broken, change.Message)
		}
	}
	if slices.Sort(broken); len(broken) > 0 {
		return fmt.Errorf("the public API has changed incompatibly; see docs/compatibility.md:\n%s", strings.Join(slices.Compact(broken), "\n"))
	}
	return nil
}

func changesSince(record *txtar.Archive, today *program) (changes []apidiff.Change, err error) {
	if len(record.Files) == 0 {
		return nil, errors.New("the record of the API is empty")
	}
	recorded := &recorded{record, today, token.NewFileSet(), map[string]*types.Package{}}
	for _, file := range record.Files {
		before, err := recorded.Import(file.Name)
		if err != nil {
			return nil, fmt.Errorf("the recorded API no longer compiles: %w", err)
		}
		after := today.all[file.Name]
		if after == nil {
			changes = append(changes, apidiff.Change{Message: file.Name + ": package removed"})
			continue
		}
		for _, change := range append(apidiff.Changes(before, after).Changes, constraintChanges(before, after)...) {
			if change.Message = file.Name + ": " + change.Message; !change.Compatible || isPublic(after) {
				changes = append(changes, change)
			}
		}
	}
	return changes, nil
}

// constraintChanges covers what apidiff does not compare: the type parameters of functions.
func constraintChanges(before, after *types.Package) (changes []apidiff.Change) {
	constraints := func(p *types.Package, name string) (list []string, isFunc bool) {
		fn, isFunc := p.Scope().Lookup(name).(*types.Func)
		if isFunc {
			for param := range fn.Signature().TypeParams().TypeParams() {
				list = append(list, param.Constraint().String())
			}
		}
		return list, isFunc
	}
	for _, name := range before.Scope().Names() {
		old, was := constraints(before, name)
		now, is := constraints(after, name)
		if was && is && !slices.EqualFunc(old, now, func(old, now string) bool { return old == now || now == "any" }) {
			changes = append(changes, apidiff.Change{Message: fmt.Sprintf("%s: type parameters changed from %v to %v", name, old, now)})
		}
	}
	return changes
}

// recorded type-checks the packages of a record, against today's dependencies.
type recorded struct {
	record  *txtar.Archive
	today   *program
	fset    *token.FileSet
	checked map[string]*types.Package
}

func (r *recorded) Import(path string) (*types.Package, error) {
	i := slices.IndexFunc(r.record.Files, func(f txtar.File) bool { return f.Name == path })
	if i < 0 {
		return r.today.Import(path)
	} else if r.checked[path] != nil {
		return r.checked[path], nil
	}
	file, err := parser.ParseFile(r.fset, path, r.record.Files[i].Data, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	r.checked[path], err = (&types.Config{Importer: r, IgnoreFuncBodies: true}).Check(path, r.fset, []*ast.File{file}, nil)
	return r.checked[path], err
}
