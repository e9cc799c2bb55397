package builtin

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// hooks checks the probes and the life cycle handlers of a container.
func (p place) hooks(c *corev1.Container, s *corev1.PodSpec) {
	if probe := c.LivenessProbe; probe != nil {
		p.at("livenessProbe").probe(probe, 1)
	}
	if probe := c.StartupProbe; probe != nil {
		p.at("startupProbe").probe(probe, 1)
	}
	if probe := c.ReadinessProbe; probe != nil {
		p.at("readinessProbe").probe(probe, math.MaxInt32)
		p.at("readinessProbe", "terminationGracePeriodSeconds").invalid(probe.TerminationGracePeriodSeconds != nil, probe.TerminationGracePeriodSeconds, "must not be set for readinessProbes")
	}
	if c.Lifecycle != nil {
		p.at("lifecycle", "postStart").lifecycleHandler(c.Lifecycle.PostStart, s)
		p.at("lifecycle", "preStop").lifecycleHandler(c.Lifecycle.PreStop, s)
	}
}

func (p place) noHooks(c *corev1.Container, detail string) {
	p.at("lifecycle").forbidden(c.Lifecycle != nil, detail)
	p.at("livenessProbe").forbidden(c.LivenessProbe != nil, detail)
	p.at("readinessProbe").forbidden(c.ReadinessProbe != nil, detail)
	p.at("startupProbe").forbidden(c.StartupProbe != nil, detail)
}

func (p place) probe(probe *corev1.Probe, mostSuccesses int32) {
	u := p.handler(probe.Exec, probe.HTTPGet, probe.TCPSocket)
	if u.arm("grpc", probe.GRPC != nil) {
		p.at("grpc", "port").portNumber(probe.GRPC.Port)
	}
	p.missing(!u.chosen, "must specify a handler type")
	atLeast(p.at("initialDelaySeconds"), &probe.InitialDelaySeconds, 0)
	atLeast(p.at("timeoutSeconds"), &probe.TimeoutSeconds, 0)
	atLeast(p.at("periodSeconds"), &probe.PeriodSeconds, 0)
	within(p.at("successThreshold"), &probe.SuccessThreshold, 1, mostSuccesses)
	atLeast(p.at("failureThreshold"), &probe.FailureThreshold, 0)
	atLeast(p.at("terminationGracePeriodSeconds"), probe.TerminationGracePeriodSeconds, 1)
}

func (p place) lifecycleHandler(h *corev1.LifecycleHandler, s *corev1.PodSpec) {
	if h == nil {
		return
	}
	u := p.handler(h.Exec, h.HTTPGet, h.TCPSocket)
	if u.arm("sleep", h.Sleep != nil) {
		within(p.at("sleep"), &h.Sleep.Seconds, 0, *s.TerminationGracePeriodSeconds)
	}
	p.missing(!u.chosen, "must specify a handler type")
}

// handler checks the arms that probes and life cycle handlers have in common.
func (p place) handler(exec *corev1.ExecAction, get *corev1.HTTPGetAction, tcp *corev1.TCPSocketAction) union {
	u := union{place: p, detail: "may not specify more than 1 handler type"}
	if u.arm("exec", exec != nil) {
		p.at("exec", "command").missing(len(exec.Command) == 0, "")
	}
	if u.arm("httpGet", get != nil) {
		p.at("httpGet", "port").port(get.Port)
		oneOf(p.at("httpGet", "scheme"), get.Scheme, "HTTP", "HTTPS")
		for _, header := range get.HTTPHeaders {
			p.at("httpGet", "httpHeaders").is(validation.IsHTTPHeaderName, header.Name)
		}
	}
	if u.arm("tcpSocket", tcp != nil) {
		p.at("tcpSocket", "port").port(tcp.Port)
	}
	return u
}
