package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
)

// listed is a package as "go list" describes it.
type listed struct {
	ImportPath, Dir                  string
	Standard, DepOnly                bool
	GoFiles, IgnoredGoFiles, Imports []string
	ImportMap                        map[string]string
}

// dependsOnPlatform reports whether the package may compile for one system and not for another.
func (p listed) dependsOnPlatform() bool {
	return len(p.IgnoredGoFiles) > 0 || slices.ContainsFunc(p.Imports, func(path string) bool {
		return path == "syscall" || strings.HasPrefix(path, "golang.org/x/sys/")
	})
}

// program is a module's packages and all that they import.
type program struct {
	own []*types.Package
	all map[string]*types.Package
}

// load type-checks the module in dir from source, for a platform such as
// "linux/amd64". It compiles nothing, so it needs no build cache, and no export
// data, whose format changes with the toolchain. It skips the bodies of functions
// in the standard library, and in dependencies that are the same everywhere.
func load(ctx context.Context, dir, platform string) (*program, error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	out, err := shell{dir, []string{"GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=0"}}.run(ctx,
		"go", "list", "-deps", "-json=ImportPath,Dir,Standard,DepOnly,GoFiles,IgnoredGoFiles,Imports,ImportMap", "./...")
	if err != nil {
		return nil, err
	}
	loaded, fset := &program{all: map[string]*types.Package{"unsafe": types.Unsafe}}, token.NewFileSet()
	for list := json.NewDecoder(strings.NewReader(out)); list.More(); { // Dependencies come first.
		var p listed
		if err := errors.Join(list.Decode(&p), ctx.Err()); err != nil {
			return nil, err
		} else if p.ImportPath == "unsafe" || len(p.GoFiles) == 0 {
			continue
		}
		files := make([]*ast.File, len(p.GoFiles))
		for i, name := range p.GoFiles {
			if files[i], err = parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
				return nil, err
			}
		}
		var faults []error
		config := types.Config{
			IgnoreFuncBodies: p.Standard || p.DepOnly && !p.dependsOnPlatform(),
			Sizes:            types.SizesFor("gc", goarch),
			Error:            func(err error) { faults = append(faults, err) },
			Importer: importer(func(path string) (*types.Package, error) {
				if vendored := p.ImportMap[path]; vendored != "" {
					path = vendored
				}
				return loaded.Import(path)
			}),
		}
		checked, _ := config.Check(p.ImportPath, fset, files, nil) // faults has every error.
		if len(faults) > 0 {
			return nil, fmt.Errorf("%s does not compile for %s:\n%w", p.ImportPath, platform, errors.Join(faults...))
		}
		if loaded.all[p.ImportPath] = checked; !p.DepOnly {
			loaded.own = append(loaded.own, checked)
		}
	}
	if len(loaded.own) == 0 {
		return nil, fmt.Errorf("%s has no packages for %s", dir, platform)
	}
	return loaded, nil
}

// Import implements types.Importer.
func (p *program) Import(path string) (*types.Package, error) {
	if found := p.all[path]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("the module does not import %s", path)
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }
