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

// readFile sets each flag that the command line does not, and fills settings.
func (c *Config) readFile(settings any) error {
	root, err := manifest.ReadValue(c.file)
	if err != nil {
		return err
	}
	keys := append(slices.DeleteFunc(c.flagNames(), commandLineOnly), tuningKey)
	if settings != nil {
		keys = append(keys, settingsKey)
	}
	return eachField(root, func(field manifest.Value) error {
		switch key := field.Key; {
		case !slices.Contains(keys, key) && settings != nil:
			return fmt.Errorf("%w; the program's own keys belong under %s", unknownKey(field, keys), settingsKey)
		case !slices.Contains(keys, key):
			return unknownKey(field, keys)
		case key == tuningKey:
			c.Options.Tuning = map[string]controller.Tuning{}
			return eachField(field, c.readTuning)
		case key == settingsKey:
			c.settings = children(field)
			return decode(field, reflect.ValueOf(settings).Elem())
		case c.origins[key] == "":
			c.origins[key] = field.String()
			return setFlag(field, c.flags.Lookup(key).Value)
		}
		// The command line wins, but a mistake here would show on the day that the flag is dropped.
		if unused := newConfig().flags.Lookup(field.Key); unused != nil {
			return setFlag(field, unused.Value)
		}
		return nil
	})
}

// readTuning reads one controller's part of the section "tuning".
func (c *Config) readTuning(section manifest.Value) error {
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
	err := eachField(section, func(field manifest.Value) error {
		if values[field.Key] == nil {
			return unknownKey(field, slices.Sorted(maps.Keys(values)))
		}
		return setFlag(field, values[field.Key])
	})
	c.Options.Tuning[section.Key], c.tuningOrigins[section.Key] = t, section.String()
	return err
}

// eachField calls f for the fields of a mapping, until one fails. Null has none.
func eachField(mapping manifest.Value, f func(manifest.Value) error) error {
	if !mapping.IsNull() && mapping.Node.Kind != yaml.MappingNode {
		return mismatch(mapping, `lines of the form "key: value"`)
	}
	for _, field := range mapping.Fields() {
		if err := f(field); err != nil {
			return err
		}
	}
	return nil
}

// setFlag treats a list as a flag that is repeated.
func setFlag(from manifest.Value, into flag.Value) error {
	// A Getter holds one value, and would silently keep the last item.
	if _, single := into.(flag.Getter); single && from.Node.Kind == yaml.SequenceNode {
		return mismatch(from, "a single value")
	}
	for _, item := range from.Items() {
		if err := setScalar(item, into.Set); err != nil {
			return err
		}
	}
	return nil
}

// setScalar gives set the text as it was written, so that 1.10 and no stay what they are.
func setScalar(from manifest.Value, set func(string) error) error {
	if from.IsNull() {
		return nil
	} else if from.Node.Kind != yaml.ScalarNode {
		return mismatch(from, "a plain value")
	}
	if err := set(from.Node.Value); err != nil {
		return fmt.Errorf("%v: bad value %.80q: %w", from, from.Node.Value, err)
	}
	return nil
}

func unknownKey(field manifest.Value, keys []string) error {
	return fmt.Errorf("%v: unknown key%s; the keys here are %s", field, suggest(field.Key, keys), strings.Join(keys, ", "))
}

func mismatch(v manifest.Value, want string) error {
	switch v.Node.Kind {
	case yaml.MappingNode:
		return fmt.Errorf("%v: found keys, want %s", v, want)
	case yaml.SequenceNode:
		return fmt.Errorf("%v: found a list, want %s", v, want)
	}
	return fmt.Errorf("%v: bad value %.80q: want %s", v, v.Node.Value, want)
}
