package app

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app/internal/config"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func TestASettingThatTheProgramRefusesGetsItsLine(t *testing.T) {
	file := writeFile(t, "c.yaml", `settings:
  zone-count: 3
  zone: south
  labels:
    example.com/a: b
  peers:
  - host: a
  - host: b
`)
	args := []string{"--config", file, "--kubeconfig", writeFile(t, "config", kubeconfigText("https://cluster.invalid"))}
	for message, want := range map[string]string{
		"settings.zone: no such zone":                        file + ":3: settings.zone: no such zone",
		"settings.zone-count is 3":                           file + ":2: settings.zone-count is 3",
		"settings.labels.example.com/a: reserved":            file + ":5: settings.labels.example.com/a: reserved",
		"no sink\nsettings.peers[1].host: unknown":           "no sink\n" + file + ":8: settings.peers[1].host: unknown",
		"settings.zone: no\nsettings.labels: too few":        file + ":3: settings.zone: no\n" + file + ":4: settings.labels: too few",
		"settings.labels.other: required, and not in a file": "",
		"settings are fine, but the disk is full":            "",
	} {
		refusal := errors.New(message)
		var own struct {
			Zone   string            `json:"zone"`
			Count  int               `json:"zone-count"`
			Labels map[string]string `json:"labels"`
			Peers  []struct {
				Host string `json:"host"`
			} `json:"peers"`
		}
		p := Program{Name: "test", Settings: &own, Output: io.Discard}
		fromSetup := p.Run(t.Context(), args, func(*controller.Manager) error { return refusal })
		p.Configure = func(*Startup) error { return refusal }
		for _, err := range []error{fromSetup, p.Run(t.Context(), args)} {
			_, exitsWith2 := errors.AsType[config.UsageError](err)
			if !errors.Is(err, refusal) || exitsWith2 != (want != "") || strings.Contains(err.Error(), file) != (want != "") {
				t.Errorf("%q became %q; a mistake of usage: %v", message, err, exitsWith2)
			}
			wantError(t, err, want)
		}
	}
}

func TestTuningThatDoesNotFitTogetherGetsItsLine(t *testing.T) {
	kubeconfig := writeFile(t, "config", kubeconfigText("https://cluster.invalid"))
	run := func(file string, spec Config) error {
		spec.Name = "x"
		return Program{Name: "test", Output: io.Discard}.Run(t.Context(), []string{"--config", file, "--kubeconfig", kubeconfig}, func(m *controller.Manager) error {
			spec.For = controller.Watch[*Widget](m, widget.AddToScheme)
			spec.Reconciler = reconcile.Func[*Widget](func(context.Context, *Widget) error { return nil })
			_, err := controller.New(m, spec)
			return errors.Join(err, errors.New("another failure"))
		})
	}
	for tuning, want := range map[string]string{"burst: 3": "no QPS", "backoff-base: 10m, backoff-max: 1s": "above its maximum"} {
		file := writeFile(t, "c.yaml", "v: 1\ntuning:\n  x: {"+tuning+"}\n")
		err := run(file, Config{})
		wantError(t, err, file+":3: tuning.x: ")
		wantError(t, err, want)
		wantError(t, err, "another failure")
		if _, exitsWith2 := errors.AsType[config.UsageError](err); !exitsWith2 {
			t.Errorf("%v is no mistake of usage", err)
		}
	}
	for _, text := range []string{"v: 1\n", "v: 1\ntuning:\n  x: {workers: 4}\n"} {
		err := run(writeFile(t, "c.yaml", text), Config{Burst: 3})
		wantError(t, err, "no QPS")
		if _, exitsWith2 := errors.AsType[config.UsageError](err); exitsWith2 {
			t.Errorf("the file is blamed for the program's mistake: %v", err)
		}
	}
}

func TestHelpHasTheDescription(t *testing.T) {
	var help strings.Builder
	check(t, Program{Name: "billing", Description: "Its controllers are invoice and reminder.\n", Output: &help}.Run(t.Context(), []string{"--help"}))
	wantParts(t, help.String(), "Usage: billing [flags]\n\nIts controllers are invoice and reminder.\n\n  --config")
}
