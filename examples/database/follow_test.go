//go:build unix

package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var follow = flag.Bool("follow", false, "follow the tutorial in an empty folder, which downloads and builds controller-gen")

// The one departure from the page is that the library comes from this checkout.
func TestFollowingTheTutorialGivesAWorkingModule(t *testing.T) {
	if !*follow {
		t.Skip("this test needs -follow, and the module proxy")
	}
	checkout, err := filepath.Abs("../..")
	check(t, err)
	sh := newShell(t, t.TempDir(), os.DevNull)
	sh.env = append(sh.env, "CHECKOUT="+checkout)
	for _, b := range tutorial(t) {
		switch {
		case b.path != "":
			check(t, os.WriteFile(filepath.Join(sh.dir, b.path), []byte(b.text), 0o600))
		case strings.HasPrefix(b.text, "mkdir"):
			// With the module cache as its proxy, "go get" finds only the checkout.
			sh.run(strings.Replace(b.text, "go get ", `go mod edit -replace "`+library+`=$CHECKOUT"
GOPROXY="file://$(go env GOMODCACHE)/cache/download" go get `, 1))
			sh.dir = filepath.Join(sh.dir, "database")
		case strings.Contains(b.text, "controller-gen"), strings.Contains(b.text, "go test"):
			sh.run(b.text)
		}
	}
	for _, path := range generated {
		if readText(t, filepath.Join(sh.dir, path)) != readText(t, path) {
			t.Errorf("%s is out of date: run the tutorial's controller-gen commands here", path)
		}
	}
	sh.run("test -z \"$(gofmt -l .)\"")

	output, _ := start(t, sh.command(commands(t, "go run "+library)[0]))
	export := regexp.MustCompile(`export (KUBECONFIG=.*)\n`)
	await(t, "the in-memory cluster", func() bool { return export.MatchString(output()) })
	sh.env = append(sh.env, export.FindStringSubmatch(output())[1])
	output, _ = start(t, sh.command(strings.Join(commands(t, "kubectl apply -f deploy/"), "\n")))
	await(t, "the controller", func() bool { return strings.Contains(output(), "Starting") })
	tryShop(t, sh, filepath.Join(sh.dir, "cloud"))
}
