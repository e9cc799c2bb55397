package operating_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/controller/app"
)

// flagsIn reads the help of package app or of package flag.
func flagsIn(help string) (flags []string) {
	for _, match := range regexp.MustCompile(`(?m)^  --?([\w.-]+)( \S)?`).FindAllStringSubmatch(help, -1) {
		name := "--" + match[1]
		if match[2] != "" {
			name += " VALUE"
		}
		flags = append(flags, name)
	}
	return flags
}

func commonFlags(t *testing.T) []string {
	var help strings.Builder
	check(t, app.Program{Name: "test", Output: &help}.Run(t.Context(), []string{"--help"}))
	return flagsIn(help.String())
}

func TestNoFlagIsGone(t *testing.T) { keeps(t, "flags", commonFlags(t)) }

func TestNoFlagOfAnExampleIsGone(t *testing.T) {
	const examples = "../../../../examples"
	var flags []string
	check(t, filepath.WalkDir(examples, func(path string, _ fs.DirEntry, err error) error {
		// The walk also tells the test cache of the files that only "go run" reads.
		if err != nil || filepath.Base(path) != "main.go" || strings.Contains(filepath.ToSlash(path), "/testdata/") {
			return err
		}
		dir := filepath.Dir(path)
		help, err := exec.CommandContext(t.Context(), "go", "run", dir, "--help").CombinedOutput()
		if err != nil {
			t.Fatalf("%s --help: %v\n%s", dir, err, help)
		}
		program, _ := filepath.Rel(examples, dir) // The walk began there.
		program = filepath.ToSlash(program)
		own, common := flagsIn(string(help)), commonFlags(t)
		if !slices.ContainsFunc(common, func(flag string) bool { return !slices.Contains(own, flag) }) {
			own = append(slices.DeleteFunc(own, func(flag string) bool { return slices.Contains(common, flag) }), "has those of package app")
		}
		for _, flag := range own {
			flags = append(flags, program+" "+flag)
		}
		return nil
	}))
	keeps(t, "example-flags", flags)
}

func TestNoKeyOfTheConfigFileIsGone(t *testing.T) {
	var keys []string
	for prefix, text := range map[string]string{"": "unknown: 1", "tuning.NAME.": "tuning: {a: {unknown: 1}}"} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		check(t, os.WriteFile(file, []byte(text), 0o600))
		// Should it accept the file, the kubeconfig that is missing ends the run.
		err := app.Program{Name: "test", Settings: new(struct{})}.Run(t.Context(), []string{"--config", file, "--kubeconfig", file + ".missing"})
		if err == nil {
			t.Fatalf("%q was accepted", text)
		}
		allowed := regexp.MustCompile(`the keys here are ([^;]+)`).FindStringSubmatch(err.Error())
		if allowed == nil {
			t.Fatalf("the error does not list the keys: %v", err)
		}
		for key := range strings.SplitSeq(allowed[1], ", ") {
			keys = append(keys, prefix+key)
		}
	}
	keeps(t, "config-keys", keys)
}
