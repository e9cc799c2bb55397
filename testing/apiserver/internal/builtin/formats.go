package builtin

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
)

var (
	dnsLabel    format = validation.IsDNS1123Label
	dnsName     format = validation.IsDNS1123Subdomain
	labelKey    format = content.IsLabelKey
	pathSegment format = content.IsPathSegmentName
)

// dnsNamePrefix may end with a dash.
func dnsNamePrefix(s string) []string { return apivalidation.NameIsDNSSubdomain(s, true) }

func unless(ok bool, reason string) []string {
	if ok {
		return nil
	}
	return []string{reason}
}

func noBacksteps(path string) []string {
	return unless(!slices.Contains(strings.Split(path, "/"), ".."), "must not contain '..'")
}

func relativePath(path string) []string {
	return append(unless(!strings.HasPrefix(path, "/"), "must be a relative path"), noBacksteps(path)...)
}

// projectedPath is that of a file in a volume, where the kubelet keeps its own files under names with two dots.
func projectedPath(path string) []string {
	return append(relativePath(path), unless(!strings.HasPrefix(path, "..") || strings.HasPrefix(path, "../"), "must not start with '..'")...)
}

func trimmed(s string) []string {
	return unless(s == strings.TrimSpace(s), "must not have leading or trailing whitespace")
}

func notAnIP(host string) []string {
	return unless(netutils.ParseIPSloppy(host) == nil, "must be a DNS name, not an IP address")
}

func (p place) ip(value string) bool {
	return p.passes(func() { p.add(validation.IsValidIPForLegacyField(p.path, value, false, nil)...) })
}

func (p place) cidr(value string) bool {
	return p.passes(func() { p.add(validation.IsValidCIDRForLegacyField(p.path, value, false, nil)...) })
}

func (p place) portNumber(number int32) { within(p, &number, 1, math.MaxUint16) }

func (p place) port(port intstr.IntOrString) {
	if port.Type == intstr.Int {
		p.portNumber(port.IntVal)
	} else {
		p.is(validation.IsValidPortName, port.StrVal)
	}
}

func (p place) protocol(protocol corev1.Protocol) {
	oneOf(p, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

func (p place) labels(set map[string]string) { p.add(metavalidation.ValidateLabels(set, p.path)...) }

func (p place) annotations(set map[string]string) {
	p.add(apivalidation.ValidateAnnotations(set, p.path)...)
}

func (p place) selector(s *metav1.LabelSelector) {
	p.add(metavalidation.ValidateLabelSelector(s, metavalidation.LabelSelectorValidationOptions{}, p.path)...)
}

// amount checks a number or a percentage of Pods, and returns its digits.
func (p place) amount(value *intstr.IntOrString) int {
	if value.Type == intstr.Int {
		atLeast(p, &value.IntVal, 0)
		return int(value.IntVal)
	}
	p.is(validation.IsValidPercent, value.StrVal)
	digits, _ := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%"))
	return digits
}

// share is an amount of at most 100 %.
func (p place) share(value *intstr.IntOrString) int {
	digits := p.amount(value)
	p.invalid(value.Type == intstr.String && digits > 100, value, "must not be greater than 100%")
	return digits
}
