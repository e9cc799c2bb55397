package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parsed is a flag.Value whose errors say what is allowed.
type parsed[T comparable] struct {
	into  *T
	parse func(string) (T, error)
}

func value[T comparable](into *T, parse func(string) (T, error)) parsed[T] {
	return parsed[T]{into, parse}
}

func (p parsed[T]) Set(text string) (err error) {
	*p.into, err = p.parse(strings.TrimSpace(text))
	return err
}

func (p parsed[T]) String() string {
	if *p.into == *new(T) {
		return ""
	}
	return fmt.Sprint(*p.into)
}

func (p parsed[T]) Get() any { return *p.into }

func (p parsed[T]) IsBoolFlag() bool {
	switch any(p.into).(type) {
	case *bool, **bool:
		return true
	}
	return false
}

// commaList is a flag.Value that takes commas, and can be repeated.
type commaList struct {
	into  *[]string
	check func(string) error
}

func (l commaList) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" || slices.Contains(*l.into, item) {
			continue
		}
		if l.check != nil {
			if err := l.check(item); err != nil {
				return err
			}
		}
		*l.into = append(*l.into, item)
	}
	return nil
}

func (l commaList) String() string { return strings.Join(*l.into, ",") }

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a namespace; want up to 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "on":
		return true, nil
	case "false", "f", "0", "no", "off":
		return false, nil
	}
	return false, errors.New("want true or false")
}

func parseOptionalBool(text string) (*bool, error) {
	b, err := parseBool(text)
	return &b, err
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.ParseInt(whole(text), 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("want a whole number, %d or more", least)
		}
		return int(n), nil
	}
}

// whole drops the point that some writers of JSON give every number.
func whole(text string) string { return strings.TrimSuffix(text, ".0") }

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || !(rate >= 0 && rate <= math.MaxInt32) {
		return 0, errors.New("want a number such as 20 or 0.5, or 0 for no limit")
	}
	return rate, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("want a duration with a unit, such as 500ms, 30s, 5m or 1h")
	}
	return d, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d <= 0 {
		return 0, errors.New("want a duration above zero")
	}
	return d, err
}

// parseAddress takes "0" for none, as manifests written for controller-runtime do.
func parseAddress(text string) (string, error) {
	if text == "" || text == "0" {
		return "", nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("want HOST:PORT or :PORT, or 0 for none")
	}
	return text, nil
}

func oneOf(allowed ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(allowed, text) {
			return "", errors.New("want " + strings.Join(allowed, " or "))
		}
		return text, nil
	}
}

// parseLimit refuses 0, which in a Tuning would not lift the controller's own limit.
func parseLimit(text string) (float64, error) {
	rate, err := parseRate(text)
	if err != nil || rate == 0 {
		return 0, errors.New("want a number above zero, such as 20 or 0.5")
	}
	return rate, nil
}
