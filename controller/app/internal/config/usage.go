package config

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
)

// PrintUsage writes the text of --help.
func (c *Config) PrintUsage(w io.Writer, program, description string) {
	fmt.Fprintf(w, "Usage: %s [flags]\n\n", program)
	if description != "" {
		fmt.Fprintf(w, "%s\n\n", strings.TrimSpace(description))
	}
	c.flags.VisitAll(func(f *flag.Flag) {
		head := "--" + f.Name
		if len(f.Name) == 1 {
			head = head[1:]
		}
		placeholder, usage := flag.UnquoteUsage(f)
		if !isBoolFlag(f) {
			head += " " + strings.ToUpper(placeholder)
		}
		if !slices.Contains([]string{"", "0", "0s", "false"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %s\n      %s\n", head, usage)
	})
}

// suggest finds a name that differs from the given one only in case and
// punctuation, or that is the only one to contain it.
func suggest(name string, known []string) string {
	bare := func(s string) string {
		return strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(s))
	}
	near := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return bare(k) != bare(name) })
	if len(near) == 0 {
		near = slices.DeleteFunc(slices.Clone(known), func(k string) bool { return !strings.Contains(bare(k), bare(name)) })
	}
	if len(near) != 1 {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", near[0])
}
