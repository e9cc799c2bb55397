package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

type unit struct {
	name string
	size float64
}

var (
	plain     = unit{"", 1}
	seconds   = unit{" s", 1}
	millis    = unit{" ms", 1e-3}
	percent   = unit{" %", 1e-2}
	kibibytes = unit{" KiB", 1 << 10}
	mebibytes = unit{" MiB", 1 << 20}
	millions  = unit{" M/s", 1e6}
)

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// in writes the median, and the range if there is one.
func (s samples) in(u unit) string {
	if len(s) == 0 {
		return ""
	}
	text := digits(s.median()/u.size) + u.name
	if low, high := digits(slices.Min(s)/u.size), digits(slices.Max(s)/u.size); low != high {
		text += fmt.Sprintf(" (%s–%s)", low, high)
	}
	return text
}

// digits keeps three significant ones, or all that come before the point.
func digits(v float64) string {
	if v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(v))))), 64)
}
