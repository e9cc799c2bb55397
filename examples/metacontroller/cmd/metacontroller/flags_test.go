package main

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"
)

func resolved(t *testing.T, inPod bool, args ...string) *settings {
	t.Helper()
	s, err := parse(args, func(name string) string {
		return map[bool]map[string]string{true: {"KUBERNETES_SERVICE_HOST": "set"}}[inPod][name]
	}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyAPodListensWithoutBeingAsked(t *testing.T) {
	for _, c := range []struct {
		inPod bool
		args  string
		want  [3]string
	}{
		{true, "--zap-log-level=4 --discovery-interval=20s", [3]string{":9999", ":8081", ""}},
		{true, "--metrics-address=0 --health-probe-bind-address 127.0.0.1:1 --pprof-address=0", [3]string{"", "127.0.0.1:1", ""}},
		{false, "", [3]string{}},
		{false, "--metrics-address=127.0.0.1:1", [3]string{"127.0.0.1:1", "", ""}},
	} {
		s := resolved(t, c.inPod, strings.Fields(c.args)...)
		if got := [3]string{s.metrics, s.probes, s.profiles}; got != c.want {
			t.Errorf("in a Pod: %v, with %q: addresses = %q, want %q", c.inPod, c.args, got, c.want)
		}
	}
}

func TestUpstreamsFlagsAreKept(t *testing.T) {
	if s := resolved(t, true); s.qps != 0 || s.elect || s.host.Parents.ServerSide || s.election.Name != "metacontroller" {
		t.Errorf("defaults = %+v", s)
	}
	s := resolved(t, false, strings.Fields(`--workers=3 --client-go-qps=7 --client-go-burst 9 --discovery-interval=20s --cache-flush-interval=1h
		--events-qps=0.5 --events-burst=2 --leader-election --leader-election-id=lock --leader-election-namespace=ns --leader-election-resource-lock=leases
		--target-label-selector=a=b --apply-strategy=server-side-apply --apply-strategy-ssa-field-manager=ours -kubeconfig=file
		--zap-log-level=debug --zap-devel --zap-encoder=json --zap-stacktrace-level=error --zap-time-encoding=iso8601`)...)
	p := s.host.Parents
	got := [...]any{s.workers, s.qps, s.burst, s.host.DiscoveryInterval, p.Resync, p.EventsQPS, p.EventsBurst,
		s.elect, s.election.Name, s.election.Namespace, s.host.Selector.String(), p.ServerSide, p.FieldManager, s.kubeconfig}
	if want := [...]any{3, 7.0, 9, 20 * time.Second, time.Hour, 0.5, 2, true, "lock", "ns", "a=b", true, "ours", "file"}; got != want {
		t.Errorf("settings = %v, want %v", got, want)
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	for _, arg := range []string{
		"--workers=0", "--wrokers=1", "--discovery-interval=0", "--cache-flush-interval=-1s", "--metrics-address=9999", "--apply-strategy=merge",
		"--leader-election-resource-lock=configmaps", "--target-label-selector=a=b=c", "--zap-log-level=loud", "--max-answer-bytes=0", "--events-qps=NaN", "stray",
	} {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if _, err := parse([]string{arg}, func(string) string { return "" }, io.Discard); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", arg, err)
		}
	}
	if _, err := parse([]string{"--discovery-interval=30"}, func(string) string { return "" }, io.Discard); err == nil || !strings.Contains(err.Error(), "as in 30s") {
		t.Errorf("a duration with no unit: %v", err)
	}
	var help bytes.Buffer
	if _, err := parse([]string{"--help"}, func(string) string { return "" }, &help); !errors.Is(err, flag.ErrHelp) || !strings.Contains(help.String(), "-apply-strategy") {
		t.Errorf("--help: %v\n%s", err, &help)
	}
}

func TestTheLogFollowsTheZapFlags(t *testing.T) {
	for args, want := range map[string]string{
		"":                          `^\{"ts":"\d{4}-[^."]+","level":"info","msg":"0"\}\n$`,
		"--zap-log-level=error":     `^$`,
		"--zap-devel":               `^ts=.* level=info msg=0\nts=.* level=debug msg=1\n$`,
		"--zap-log-level=99":        `(?s)"msg":"1".*"msg":"7"\}\n$`, // Not 8, at which client-go logs Secrets.
		"--zap-time-encoding=epoch": `^\{"ts":\d{10}[.,]`,
	} {
		var out bytes.Buffer
		log := resolved(t, false, strings.Fields(args)...).log.logger(&out)
		for level, message := range "012345678" {
			log.V(level).Info(string(message))
		}
		if !regexp.MustCompile(want).Match(out.Bytes()) {
			t.Errorf("with %q, the log is:\n%s", args, &out)
		}
	}
}
