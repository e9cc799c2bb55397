package manifest_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// object is three lines of YAML.
func object(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func jsonObject(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func outline(docs []manifest.Document) string {
	var parts []string
	for _, d := range docs {
		parts = append(parts, fmt.Sprintf("%s %s/%s", filepath.Base(d.Source), d.Object.GetKind(), d.Object.GetName()))
	}
	return strings.Join(parts, ", ")
}

func TestParseFindsEachObjectAndItsLine(t *testing.T) {
	two := object("é😀") + "---\n" + object("b")
	const both = "f:1 ConfigMap/é😀, f:5 ConfigMap/b"
	for name, c := range map[string]struct{ in, want string }{
		"nothing":            {"", ""},
		"only comments":      {"# a\n---\n# b\n", ""},
		"two documents":      {two, both},
		"no final newline":   {strings.TrimSpace(two), both},
		"empty documents":    {"---\n---\n# c\n--- # d\n\n" + object("a") + "---", "f:6 ConfigMap/a"},
		"end markers":        {"%YAML 1.2\n---\n" + object("a") + "...\n" + object("b"), "f:3 ConfigMap/a, f:7 ConfigMap/b"},
		"marker in a scalar": {object("a") + "data:\n  x: |\n    ---\n    y\n", "f:1 ConfigMap/a"},
		"CRLF":               {strings.ReplaceAll(two, "\n", "\r\n"), both},
		"CR":                 {strings.ReplaceAll(two, "\n", "\r"), both},
		"BOM in each part":   {"\ufeff" + object("é😀") + "\ufeff---\n" + object("b"), both},
		"UTF-16LE":           {inUTF16("\ufeff"+two, binary.LittleEndian), both},
		"UTF-16BE":           {inUTF16("\ufeff"+two, binary.BigEndian), both},
		"JSON stream":        {"\n" + jsonObject(`\ud83d\ude00`) + "\n\t" + jsonObject("b"), "f:2 ConfigMap/😀, f:3 ConfigMap/b"},
		"JSON among YAML":    {jsonObject("a") + "\n--- " + jsonObject("b"), "f:1 ConfigMap/a, f:2 ConfigMap/b"},
		"flow style":         {"{apiVersion: v1, kind: Pod}", "f:1 Pod/"},
		"List":               {"---\napiVersion: v1\nkind: List\nitems:\n- " + jsonObject("a") + "\n- " + jsonObject("b"), "f:5 ConfigMap/a, f:6 ConfigMap/b"},
		"list in lower case": {"apiVersion: v1\nkind: list\nitems:\n- " + jsonObject("a"), "f:4 ConfigMap/a"},
		"empty List":         {"apiVersion: v1\nkind: List\n", ""},
		"typed list":         {`{"apiVersion": "v1", "kind": "PodList", "items": [` + "\n" + `{"metadata": {"name": "a"}}]}`, "f:2 Pod/a"},
		"kind named *List":   {"apiVersion: x.io/v1\nkind: AllowList\n", "f:1 AllowList/"},
	} {
		t.Run(name, func(t *testing.T) {
			docs, err := manifest.Parse("f", []byte(c.in))
			if got := outline(docs); err != nil || got != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestScalarsAreTypedAsByKubectl(t *testing.T) {
	docs, err := manifest.Parse("f", []byte(object("a")+`spec:
  word: yes
  quoted: "yes"
  mode: 0644
  big: 9007199254740993
  half: 0.5
  day: 2024-01-02
  80: port
  base: &base {a: 1, b: 2}
  merged: {<<: *base, b: 3}
`))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"word": true, "quoted": "yes", "mode": int64(420), "big": int64(9007199254740993),
		"half": 0.5, "day": "2024-01-02", "80": "port",
		"base":   map[string]any{"a": int64(1), "b": int64(2)},
		"merged": map[string]any{"a": int64(1), "b": int64(3)},
	}
	if diff := cmp.Diff(want, docs[0].Object.Object["spec"]); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsNameTheLineInTheFile(t *testing.T) {
	first := object("a") + "---\n"
	for _, c := range []struct{ name, in, want string }{
		{"f", first + object("b") + "data:\n  x: a\n  x: b\n", `f:10: duplicate key "x", first set on line 9`},
		{"f", object("a") + object("b"), `f:4: duplicate key "apiVersion", first set on line 1; is a --- missing`},
		{"f", first + "kind: Pod\n", "f:5: the object has no apiVersion"},
		{"f", first + "apiVersion: v1\n", "f:5: the object has no kind"},
		{"f", first + "kind: Pod\napiVersion: a/b/c\n", `f:6: apiVersion is "a/b/c"`},
		{"f", first + "apiVersion: v1\nkind: 3\n", "f:6: kind must be a string"},
		{"f", first + "apiVersion: v1\nkind: 'List '\n", `f:6: kind is "List "`},
		{"f", "```yaml\n" + first, "f:1: invalid YAML: found character that cannot start any token"},
		{"f", first + "a:\u00a0b\nc: d\n", "f:6: invalid YAML: mapping values are not allowed in this context"},
		{"f.json", "// note\n{\n\"a\": 1\n}", "f.json:1: invalid JSON: invalid character '/'"},
		{"f", first + "- a\n", "f:5: want an object"},
		{"f", first + object("no"), "f:7: metadata.name must be a string"},
		{"f", "apiVersion: v1\nkind: Pod\nmetadata: x\n", "f:3: metadata must be a mapping"},
		{"f", "apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    v: 1.0\n", `f:5: metadata.labels.v must be a string`},
		{"f", "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n", "f:4: the object has no kind"},
		{"f", "apiVersion: v1\nkind: List\nitems: 3\n", "f:3: items must be a list"},
		{"f", first + "a:\n\tb: 1\n", "f:6: invalid YAML: found character that cannot start any token; look for a tab"},
		{"f", first + "a:\n  b: 1\n c: 2\nd: 3\n", "f:7: invalid YAML: did not find expected key"},
		{"f", first + "a: b: c\nd: 3\n", "f:5: invalid YAML: mapping values"},
		{"f", first + jsonObject("b") + "\n" + jsonObject("c"), "f:6: invalid YAML"},
		{"f", first + "a: caf\xe9\n", "f:5: found bytes that are not text"},
		{"f", first + "a: \x00\n", "f:5: found bytes that are not text"},
		{"f", inUTF16("\ufeff"+first, binary.LittleEndian) + "a", "f:5: found bytes that are not text"},
		{"f", inUTF16(first, binary.LittleEndian), "f:1: found bytes that are not text; save the file as UTF-8"},
		{"f.json", "\ufeff\n" + jsonObject("caf\xe9"), "f.json:2: found bytes that are not text"},
		{"f", object("a") + "... b\n", "f:4: want an object"},
		{"f.json", jsonObject("a") + "\n{\n\"a\": 1\n\"b\": 2\n}", "f.json:4: invalid JSON"},
		{"f.json", "{\n\"a\": [1,\n", "f.json:2: invalid JSON: unexpected EOF"},
		{"f.json", "{\"a\": {\n\"b\": 1,\n\"b\": 2}}", `f.json:3: duplicate key "b", first set on line 2`},
	} {
		if _, err := manifest.Parse(c.name, []byte(c.in)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("Parse(%q)\n got %v\nwant %s", c.in, err, c.want)
		}
	}
}

func TestReadTakesAFoldersManifestsInOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"c.json": jsonObject("c"), "b.YML": object("b"), "a.yaml": object("a"), "extra.txt": object("x"),
		"kustomization.yaml": "resources: []", ".#a.yaml": "\x00", "sub.yaml/d.yaml": object("d"),
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	docs, err := manifest.Read(filepath.Join(dir, "extra.txt"), dir)
	const want = "extra.txt:1 ConfigMap/x, a.yaml:1 ConfigMap/a, b.YML:1 ConfigMap/b, c.json:1 ConfigMap/c"
	if got := outline(docs); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := manifest.Read(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing path gave %v", err)
	}
}

func TestAFileOverTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.yaml")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, manifest.MaxSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := manifest.Read(path); err == nil || !strings.Contains(err.Error(), "big.yaml: larger than the limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseGivesTypedObjectsOrAPosition(f *testing.F) {
	f.Add(object("a") + "---\n" + object("b"))
	f.Add(jsonObject("a"))
	f.Add("apiVersion: v1\nkind: List\nx: &x [{kind: A, apiVersion: v1}]\nitems: *x\n")
	f.Fuzz(func(t *testing.T, in string) {
		docs, err := manifest.Parse("f.json", []byte(in))
		if err != nil && !strings.HasPrefix(err.Error(), "f.json:") {
			t.Errorf("error without a position: %v", err)
		}
		for _, d := range docs {
			if d.Object.DeepCopy().GroupVersionKind().Kind == "" {
				t.Errorf("%s has no kind", d.Source)
			}
		}
	})
}
