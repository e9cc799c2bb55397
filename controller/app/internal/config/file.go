package config

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// The keys of the config file that are not flags.
const (
	tuningKey   = "tuning"
	settingsKey = "settings"
)

// readFile sets each flag that the command line does not, and fills own.
func (c *Config) readFile(own any) error {
	root, err := manifest.ReadTree(c.file)
	if err != nil || root == nil {
		return err
	}
	top, err := entry{file: c.file, line: root.Line, node: root}.members()
	if err != nil {
		return err
	}
	allowed := append(slices.DeleteFunc(c.flagNames(), commandLineOnly), tuningKey)
	if own != nil {
		allowed = append(allowed, settingsKey)
	}
	for _, e := range top {
		switch {
		case !slices.Contains(allowed, e.key):
			if err = e.unknown(allowed); own != nil {
				err = fmt.Errorf("%w; the program's own keys belong under %s", err, settingsKey)
			}
		case e.key == tuningKey:
			err = c.readTuning(e)
		case e.key == settingsKey:
			c.own = e
			err = e.decode(reflect.ValueOf(own).Elem())
		case c.origins[e.key] == "":
			c.origins[e.key] = e.String()
			err = e.setFlag(c.flags.Lookup(e.key).Value)
		default:
			// The flag wins, but a mistake would lie in wait for the day it is dropped.
			if spare := newConfig().flags.Lookup(e.key); spare != nil {
				err = e.setFlag(spare.Value)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readTuning(section entry) error {
	controllers, err := section.members()
	if err != nil {
		return err
	}
	c.Options.Tuning = map[string]controller.Tuning{}
	for _, named := range controllers {
		var t controller.Tuning
		values := map[string]flag.Value{
			"workers":      value(&t.Workers, atLeast(1)),
			"timeout":      value(&t.Timeout, parsePositiveDuration),
			"resync":       value(&t.Resync, parsePositiveDuration),
			"backoff-base": value(&t.Backoff.Base, parsePositiveDuration),
			"backoff-max":  value(&t.Backoff.Max, parsePositiveDuration),
			"qps":          value(&t.QPS, parseLimit),
			"burst":        value(&t.Burst, atLeast(1)),
			"pass-rate":    value(&t.PassRate, parseLimit),
		}
		fields, err := named.members()
		if err != nil {
			return err
		}
		for _, e := range fields {
			if values[e.key] == nil {
				return e.unknown(slices.Sorted(maps.Keys(values)))
			}
			if err := e.setFlag(values[e.key]); err != nil {
				return err
			}
		}
		c.Options.Tuning[named.key], c.tuned[named.key] = t, named.String()
	}
	return nil
}

// entry is a value in the config file, and its place there.
type entry struct {
	file      string
	line      int
	path, key string
	node      *yaml.Node
}

func (e entry) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d: %s", e.file, e.line, e.path), ": ")
}

func (e entry) child(key string, line int, node *yaml.Node) entry {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return entry{e.file, line, strings.TrimPrefix(e.path+"."+key, "."), key, node}
}

func (e entry) isNull() bool { return e.node.Kind == yaml.ScalarNode && e.node.ShortTag() == "!!null" }

func (e entry) unknown(allowed []string) error {
	return fmt.Errorf("%v: unknown key%s; the keys here are %s", e, suggest(e.key, allowed), strings.Join(allowed, ", "))
}

func (e entry) mismatch(want string) error {
	switch e.node.Kind {
	case yaml.MappingNode:
		return fmt.Errorf("%v: found keys, want %s", e, want)
	case yaml.SequenceNode:
		return fmt.Errorf("%v: found a list, want %s", e, want)
	}
	return fmt.Errorf("%v: bad value %.80q: want %s", e, e.node.Value, want)
}

// members returns the entries of a mapping, with those that "<<" merges in.
func (e entry) members() ([]entry, error) {
	if e.isNull() {
		return nil, nil
	}
	if e.node.Kind != yaml.MappingNode {
		return nil, e.mismatch(`lines of the form "key: value"`)
	}
	var members, merged []entry
	for pair := range slices.Chunk(e.node.Content, 2) {
		member := e.child(pair[0].Value, pair[0].Line, pair[1])
		if pair[0].Tag != "!!merge" {
			members = append(members, member)
			continue
		}
		for _, source := range member.items() {
			source.path = e.path
			more, err := source.members()
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, m := range merged {
		if !slices.ContainsFunc(members, func(other entry) bool { return other.key == m.key }) {
			members = append(members, m)
		}
	}
	return members, nil
}

// items returns the entries of a list. Any other value is a list of one.
func (e entry) items() []entry {
	if e.node.Kind != yaml.SequenceNode {
		return []entry{e}
	}
	items := make([]entry, len(e.node.Content))
	for i, node := range e.node.Content {
		items[i] = e.child("", node.Line, node)
		items[i].path = fmt.Sprintf("%s[%d]", e.path, i)
	}
	return items
}

// setFlag treats a list as a flag that is repeated.
func (e entry) setFlag(v flag.Value) error {
	// Those of package flag and our own scalars would silently keep the last item.
	if _, single := v.(flag.Getter); single && e.node.Kind == yaml.SequenceNode {
		return e.mismatch("a single value")
	}
	for _, item := range e.items() {
		switch {
		case item.isNull():
		case item.node.Kind != yaml.ScalarNode:
			return item.mismatch("a plain value")
		default:
			if err := v.Set(item.node.Value); err != nil {
				return fmt.Errorf("%v: bad value %.80q: %w", item, item.node.Value, err)
			}
		}
	}
	return nil
}
