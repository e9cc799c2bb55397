package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

//go:embed testdata/outside
var outsideFiles embed.FS

// testOnly are packages, with all below them, that a user's binary must not link.
var testOnly = []string{
	modulePath + "/testing", modulePath + "/internal/checks/widget", "testing", "net/http/httptest",
	"go.uber.org/goleak", "github.com/google/go-cmp", "github.com/stretchr/testify", "gopkg.in/evanphx/json-patch.v4",
	"k8s.io/client-go/testing", "k8s.io/client-go/kubernetes", "k8s.io/kube-openapi/pkg/validation", "k8s.io/kube-openapi/pkg/schemaconv",
	"k8s.io/apiextensions-apiserver", "k8s.io/apiserver", "k8s.io/component-base", "github.com/google/cel-go", "cel.dev/expr",
}

// publication is the working tree under a made-up version.
//
// It has to pass through the user's own module cache: the build cache is keyed by
// the paths in there, so any other would compile client-go again. The version is
// the hash of the tree, so it cannot go stale even if a kill leaves it behind.
type publication struct {
	scratch, repository, version string
	moduleCache, userProxy       string
	// private is the user's GONOSUMDB, with our module added.
	private string
}

// checkOutside uses the working tree as a stranger would use a release.
func checkOutside(ctx context.Context, root string) error {
	scratch, err := os.MkdirTemp("", "evenkeel-outside-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	p, err := publish(ctx, root, scratch)
	if err != nil {
		return err
	}
	for _, source := range []struct {
		name  string
		proxy func(context.Context) (string, error)
	}{{"zip", p.zipProxy}, {"git", p.gitProxy}} {
		proxy, err := source.proxy(ctx)
		if err == nil {
			// Each must fetch its own copy, and leave none.
			err = errors.Join(p.evict(), p.use(ctx, filepath.Join(scratch, "from-"+source.name), proxy), p.evict())
		}
		if err != nil {
			return fmt.Errorf("from %s: %w", source.name, err)
		}
		fmt.Printf("ok\t%s@%s from %s\n", modulePath, p.version, source.name)
	}
	return nil
}

// isolatedGit keeps git from the user's configuration, and from the network.
var isolatedGit = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}

// publish commits and tags the working tree, less what git ignores, in a new repository.
func publish(ctx context.Context, root, scratch string) (*publication, error) {
	p := &publication{scratch: scratch, repository: filepath.Join(scratch, "repository")}
	for name, value := range map[string]*string{"GOMODCACHE": &p.moduleCache, "GOPROXY": &p.userProxy, "GONOSUMDB": &p.private} {
		var err error
		if *value, err = (shell{}).run(ctx, "go", "env", name); err != nil {
			return nil, err
		}
	}
	p.private += "," + modulePath
	if err := os.Mkdir(p.repository, 0o755); err != nil {
		return nil, err
	}
	git := shell{p.repository, isolatedGit}
	if err := git.script(ctx,
		[]string{"git", "init"},
		[]string{"git", "--work-tree", root, "add", "--all"},
		[]string{"git", "-c", "user.name=release", "-c", "user.email=release@example.com", "commit", "--message", "The working tree"},
		[]string{"git", "checkout-index", "--all"},
	); err != nil {
		return nil, err
	}
	tree, err := git.run(ctx, "git", "rev-parse", "--short=16", "HEAD^{tree}")
	if err != nil {
		return nil, err
	}
	p.version = "v0.0.0-tree" + tree
	return p, git.script(ctx, []string{"git", "tag", p.version})
}

// zipProxy returns a folder that serves the module as a proxy would.
func (p *publication) zipProxy(context.Context) (string, error) {
	proxy := filepath.Join(p.scratch, "proxy")
	base := filepath.Join(proxy, modulePath, "@v", p.version)
	goMod, err := os.ReadFile(filepath.Join(p.repository, "go.mod"))
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(base), 0o755)); err != nil {
		return "", err
	}
	archive, err := os.Create(base + ".zip")
	if err != nil {
		return "", err
	}
	return proxy, errors.Join(
		zip.CreateFromDir(archive, module.Version{Path: modulePath, Version: p.version}, p.repository), archive.Close(),
		os.WriteFile(base+".mod", goMod, 0o644),
		os.WriteFile(base+".info", fmt.Appendf(nil, `{"Version": %q}`, p.version), 0o644),
	)
}

// gitProxy has the go command fetch the module with git, and returns what it
// fetched. That takes a cache of its own, since the user's would keep the clone
// as the real repository's.
func (p *publication) gitProxy(ctx context.Context) (string, error) {
	cache := filepath.Join(p.scratch, "cache")
	_, err := shell{p.scratch, append([]string{
		"GOMODCACHE=" + cache, "GOPROXY=direct", "GONOSUMDB=" + p.private, "GOWORK=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + fileURL(p.repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}, isolatedGit...)}.run(ctx, "go", "mod", "download", "-modcacherw", modulePath+"@"+p.version)
	return filepath.Join(cache, "cache", "download"), err
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// use makes a module in dir, and builds and tests it.
func (p *publication) use(ctx context.Context, dir, proxy string) error {
	files, err := fs.Sub(outsideFiles, "testdata/outside")
	if err := errors.Join(err, os.CopyFS(dir, files)); err != nil {
		return err
	}
	user := shell{dir, []string{"GOPROXY=" + fileURL(proxy) + "," + p.userProxy, "GONOPROXY=none", "GONOSUMDB=" + p.private, "GOWORK=off"}}
	if err := user.script(ctx,
		[]string{"go", "mod", "init", "example.com/outside"},
		[]string{"go", "mod", "edit", "-require", modulePath + "@" + p.version},
		[]string{"go", "mod", "tidy"},
		[]string{"go", "build", "-ldflags=-s", "-o", "outside.exe", "."},
		[]string{filepath.Join(dir, "outside.exe"), "--help"},
		[]string{"go", "test", "-count=1", "-vet=off", "."},
	); err != nil {
		return err
	}
	graph, err := user.run(ctx, "go", "mod", "graph")
	if err != nil {
		return err
	}
	linked, err := user.run(ctx, "go", "list", "-deps", ".")
	if err != nil {
		return err
	}
	return checkInherited(graph, strings.Fields(linked))
}

func checkInherited(graph string, linked []string) error {
	if !strings.Contains(graph, " k8s.io/client-go@") || !slices.Contains(linked, modulePath+"/controller") {
		return fmt.Errorf("cannot find the library in the module's graph or among its packages:\n%s\n%v", graph, linked)
	}
	var errs []error
	if strings.Contains(graph, " sigs.k8s.io/controller-runtime@") {
		errs = append(errs, errors.New("the module inherits controller-runtime"))
	}
	for _, unwanted := range testOnly {
		if i := slices.IndexFunc(linked, func(path string) bool { return strings.HasPrefix(path+"/", unwanted+"/") }); i >= 0 {
			errs = append(errs, fmt.Errorf("the binary links %s, which only tests need", linked[i]))
		}
	}
	return errors.Join(errs...)
}

// evict removes the made-up version from the user's module cache.
func (p *publication) evict() error {
	unpacked := filepath.Join(p.moduleCache, modulePath+"@"+p.version)
	// Its folders are read-only. RemoveAll reports any that stay so.
	_ = filepath.WalkDir(unpacked, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o755)
		}
		return err
	})
	errs := []error{os.RemoveAll(unpacked)}
	downloads := filepath.Join(p.moduleCache, "cache", "download", modulePath, "@v")
	for _, ending := range []string{".info", ".mod", ".zip", ".ziphash", ".lock"} {
		errs = append(errs, os.RemoveAll(filepath.Join(downloads, p.version+ending)))
	}
	list := filepath.Join(downloads, "list")
	if versions, err := os.ReadFile(list); err == nil {
		if others := strings.ReplaceAll(string(versions), p.version+"\n", ""); others == "" {
			errs = append(errs, os.Remove(list))
		} else {
			errs = append(errs, os.WriteFile(list, []byte(others), 0o644))
		}
	}
	return errors.Join(errs...)
}
