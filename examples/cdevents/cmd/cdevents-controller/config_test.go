//go:build unix

package main

import (
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
)

// load reads a config file into s, and contacts no cluster.
func load(t *testing.T, s *cdevents.Settings, text string) error {
	loaded := errors.New("loaded")
	p := program(s)
	p.Output = io.Discard
	args := []string{"--config", write(t, text), "--kubeconfig", kubeconfig(t, &rest.Config{Host: "https://cluster.invalid"})}
	err := p.Run(t.Context(), args, func(*controller.Manager) error { return loaded })
	if errors.Is(err, loaded) {
		return nil
	}
	return err
}

func TestTheShippedConfigSpellsOutTheDefaultsHoweverItIsSaved(t *testing.T) {
	file, err := os.ReadFile(deployDir + "/config.yaml")
	check(t, err)
	text := string(file)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := cdevents.DefaultSettings()
	want.Sink, want.StateNamespace = "-", home
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), string(wide)} {
		got := &cdevents.Settings{}
		check(t, load(t, got, saved))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheManualNamesEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/cdevents.md")
	check(t, err)
	var visit func(reflect.Type)
	visit = func(section reflect.Type) {
		for field := range section.Fields() {
			if key := field.Tag.Get("json"); field.Type.Kind() == reflect.Struct {
				visit(field.Type)
			} else if key != "-" && !strings.Contains(string(manual), key+"`") {
				t.Errorf("the manual does not name %s", key)
			}
		}
	}
	visit(reflect.TypeFor[cdevents.Settings]())
}

func TestAMisspeltRuleIsRefusedWithItsLine(t *testing.T) {
	err := load(t, cdevents.DefaultSettings(), "settings:\n  rules:\n    crashloop: false\n")
	if err == nil || !strings.Contains(err.Error(), "config.yaml:3") || !strings.Contains(err.Error(), "crashLoop") {
		t.Errorf("the error is %v", err)
	}
}

func TestShardsAreRefused(t *testing.T) {
	p := program(cdevents.DefaultSettings())
	p.Output = io.Discard
	args := []string{"--shards=4", "--leader-elect", "--kubeconfig", kubeconfig(t, &rest.Config{Host: "https://cluster.invalid"})}
	err := p.Run(t.Context(), args, func(*controller.Manager) error { return errors.New("it went on") })
	if err == nil || !strings.Contains(err.Error(), "--shards is not supported") {
		t.Errorf("the error is %v", err)
	}
}
