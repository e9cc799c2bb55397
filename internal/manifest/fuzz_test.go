package manifest_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

func addManifests(f *testing.F) {
	const head = "apiVersion: v1\nkind: A\n"
	f.Add(head + "data: {a: 'é😀', b: 010, c: no}\n--- # next\n" + head + "text: |\n  ---\n  x\n")
	f.Add("# comment\n---\n---\n" + head + "x: &x {a: 1}\ny: {<<: *x}\n")
	f.Add(`{"apiVersion": "v1", "kind": "A", "n": [1.5, 9007199254740993, null]}`)
	f.Add(head + "a: [\n")
}

func FuzzAFileReadsTheSameHoweverItWasSaved(f *testing.F) {
	addManifests(f)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00\ufeff\ufffd") {
			t.Skip("not a clean file")
		}
		windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		wide := func(order binary.ByteOrder) []byte {
			data, _ := binary.Append(nil, order, utf16.Encode([]rune(windows))) // Its size is fixed.
			return data
		}
		want, wantErr := manifest.Parse("f", []byte(text))
		for _, data := range [][]byte{[]byte(windows), wide(binary.LittleEndian), wide(binary.BigEndian)} {
			if got, err := manifest.Parse("f", data); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %v, %v; want %v, %v", data, got, err, want, wantErr)
			}
		}
	})
}

func FuzzWhatBothWeAndKubectlAcceptIsTheSameObjects(f *testing.F) {
	addManifests(f)
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := manifest.Parse("f", []byte(text+"\n"))
		// kubectl's reader opens no List, takes a brace for JSON, stops at "...", and has other ideas of line ends.
		if err != nil || strings.Contains(strings.ToLower(text), "list") || strings.Contains(text, "...") ||
			strings.HasPrefix(strings.TrimSpace(text), "{") || strings.ContainsAny(text, "\r\x00\ufeff") {
			return
		}
		var ours, theirs []map[string]any
		for _, d := range docs {
			ours = append(ours, d.Object.Object)
		}
		for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text + "\n"))); ; {
			var obj map[string]any
			if data, err := reader.Read(); errors.Is(err, io.EOF) {
				break
			} else if err != nil || utilyaml.Unmarshal(data, &obj) != nil {
				return
			} else if obj != nil {
				theirs = append(theirs, obj)
			}
		}
		if !reflect.DeepEqual(ours, theirs) {
			t.Errorf("we read %#v, and kubectl %#v", ours, theirs)
		}
	})
}
