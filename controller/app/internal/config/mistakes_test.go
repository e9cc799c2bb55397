package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCommonMistakesGetTheirRemedy(t *testing.T) {
	var own struct {
		Sink string `json:"sink"`
	}
	for text, want := range map[string]string{
		"controllers: []\n":                 "for all controllers, give *",
		"controllers: [*, -a]\n":            "a * or - that needs quotes",
		"settings:\n  sink: -\n":            "a * or - that needs quotes",
		"v: 1\nsettings:\n  sink: {{.A}}\n": "config.yaml:3: a key is not text; if a value begins with {{, put it in quotes",
		"sink: a\n":                         "belong under settings",
	} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		check(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := Program{Settings: &own}.Parse([]string{"--config", file})
		wantError(t, err, want)
	}
	_, err := Program{}.Parse([]string{"--controllers="})
	wantError(t, err, "--controllers: the list is empty")
}
