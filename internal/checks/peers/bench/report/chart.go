package report

import (
	"errors"
	"fmt"
	"html"
	"strings"
)

// Chart returns an SVG of evenkeel's ratios to the tuned peer, for the figures
// whose target is a ratio. It has its own background, so it reads on any page.
func (r *Report) Chart() (string, error) {
	const width, left, span, top, step = 720, 270, 390, 64, 28
	type bar struct {
		label string
		ratio float64
	}
	var bars []bar
	longest := 1.0
	for _, row := range peers.rows {
		if ratio, ok := r.compare(peers, row).ratio(); ok && row.target.needsBase {
			bars, longest = append(bars, bar{row.label, ratio}), max(longest, ratio)
		}
	}
	if len(bars) == 0 {
		return "", errors.New("a chart needs results of both evenkeel and tuned, at one size")
	}
	const title = "evenkeel's cost as a share of tuned controller-runtime's (lower is better)"
	height, even := top+step*len(bars)+12, left+span/longest
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13">
<title>%[3]s</title>
<style>
.page{fill:#fff}text{fill:#1f2328}.bar{fill:#0969da}line{stroke:#59636e}
@media (prefers-color-scheme:dark){.page{fill:#0d1117}text{fill:#e6edf3}.bar{fill:#4493f8}line{stroke:#9198a1}}
</style>
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
<text x="16" y="26" font-size="15" font-weight="bold">%[3]s</text>
<text x="%.1[4]f" y="%[5]d" text-anchor="middle">tuned: 1×</text>
<line x1="%.1[4]f" x2="%.1[4]f" y1="%[6]d" y2="%[7]d" stroke-dasharray="4 3"/>
`, width, height, title, even, top-12, top-6, height-10)
	for i, b := range bars {
		y, length := top+step*i, span*b.ratio/longest
		fmt.Fprintf(&out, `<text x="%d" y="%d" text-anchor="end">%s</text>
<rect class="bar" x="%d" y="%d" width="%.1f" height="18"/>
<text x="%d" y="%[2]d" text-anchor="end">%.2[8]f×</text>
`, left-10, y+14, html.EscapeString(b.label), left, y, length, width-14, b.ratio)
	}
	return out.String() + "</svg>\n", nil
}
