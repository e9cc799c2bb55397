package evenkeel_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

var goBlock = regexp.MustCompile("(?s)```go\r?\n(.*?)```")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// files returns the contents of the files with the given ending, by path.
func files(t *testing.T, ending string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ending {
			return err
		}
		text, err := os.ReadFile(path)
		found[path] = string(text)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), ending, err)
	}
	return found
}

func TestTheCodeInTheDocsComesFromCompiledFiles(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var sources strings.Builder
	for _, text := range files(t, ".go") {
		sources.WriteString(squeeze(text))
	}
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			if page == "README.md" && strings.HasPrefix(block[1], "package main") || page == filepath.FromSlash("docs/tutorial.md") {
				continue // Whole files, which the next test and examples/database check.
			}
			if !strings.Contains(sources.String(), squeeze(block[1])) {
				t.Errorf("%s has code that no Go file has:\n%s", page, block[1])
			}
		}
	}
}

const readmeTest = `package main

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestABudgetFollowsTheLabel(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(setup)
		env.Load("web.yaml")
		if b := ktest.Get[*policyv1.PodDisruptionBudget](env, "web"); b.Spec.Selector.MatchLabels["app"] != "web" {
			t.Errorf("the budget is %+v", b.Spec)
		}
		ktest.Edit(env, "web", func(d *appsv1.Deployment) { d.Labels = nil })
		if ktest.Exists[*policyv1.PodDisruptionBudget](env, "web") {
			t.Error("the budget outlived the label")
		}
	})
}
`

const readmeDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {example.com/budget: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: nginx}]}
`

func TestTheControllerInTheReadmeWorks(t *testing.T) {
	dir := t.TempDir()
	program := goBlock.FindStringSubmatch(files(t, ".md")["README.md"])[1]
	for name, text := range map[string]string{"main.go": program, "main_test.go": readmeTest, "web.yaml": readmeDeployment} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := exec.Command("go", "test", "-v", filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
}

// anchors returns the fragments that a page's headings get on GitHub.
func anchors(text string) (found []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return found
}

func TestTheLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^)#: ]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s: %s has no heading #%s", page, target, link[2])
			}
		}
	}
}

func TestThePathsInTheDocsCommandsExist(t *testing.T) {
	path := regexp.MustCompile("[ `](?:\\./)?((?:examples|controller|testing|\\.ci)/[\\w./-]*\\w)")
	for page, text := range files(t, ".md") {
		for _, m := range path.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(m[1]); err != nil && m[1] != "testing/synctest" {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for page := range pages {
		if filepath.Dir(page) == "docs" && !strings.Contains(pages["README.md"], "]("+filepath.ToSlash(page)+") |") {
			t.Errorf("the README's table lacks %s", page)
		}
	}
}
