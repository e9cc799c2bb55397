package kinds

import (
	"bytes"
	"compress/gzip"
	_ "embed" // for go:embed
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	yaml "go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// client-go parses the merge schema of all built-in types at once, which is three
// quarters of a process's first test. So a copy is kept from which one kind's types
// can be taken. It serves only beside the version of client-go that it was made from.
//
//go:generate go test -run TestTheCopy -renew
//go:embed mergetypes.yaml.gz
var copiedTypes []byte

var allBuiltinTypes = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// definitions has the YAML of each type by its name, or nothing beside another client-go.
var definitions = sync.OnceValue(func() map[string]string { return readDefinitions(copiedTypes, clientGoVersion()) })

// converters has a TypeConverter for each built-in kind that was needed. Values
// of one kind must share a schema.
var converters sync.Map

// clientGoVersion goes by the path of a source file, since a test binary records
// no module versions. It returns "" for a vendored or replaced client-go.
func clientGoVersion() string {
	entry := reflect.ValueOf(applyconfigurations.NewTypeConverter).Pointer()
	file, _ := runtime.FuncForPC(entry).FileLine(entry)
	_, rest, _ := strings.Cut(file, "k8s.io/client-go@")
	version, _, _ := strings.Cut(rest, "/")
	return version
}

func readDefinitions(compressed []byte, version string) map[string]string {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil || version == "" || reader.Comment != version {
		return nil
	}
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil
	}
	byName := map[string]string{}
	for definition := range strings.SplitSeq("\n"+string(text), "\n- name: ") {
		name, _, _ := strings.Cut(definition, "\n")
		byName[name] = "\n- name: " + definition
	}
	return byName
}

// builtinTypes returns a TypeConverter that knows a built-in kind.
func builtinTypes(kind schema.GroupVersionKind) managedfields.TypeConverter {
	converter, known := converters.Load(kind)
	if !known {
		name, _ := scheme.Scheme.ToOpenAPIDefinitionName(kind)
		if parser := parserFor(name, definitions()); parser != nil {
			converter = managedfields.NewSchemeTypeConverter(scheme.Scheme, parser)
		} else {
			converter = allBuiltinTypes()
		}
		converter, _ = converters.LoadOrStore(kind, converter)
	}
	return converter.(managedfields.TypeConverter)
}

// MergeType returns how a struct of the Kubernetes API merges, by its name in OpenAPI.
// It has no fields if client-go can apply nothing that contains the struct.
func MergeType(name string) *smdschema.Map {
	var found []smdschema.TypeDef
	if copied := definitions(); copied != nil {
		must(0, yaml.Unmarshal([]byte(copied[name]), &found))
	} else {
		pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}} // any kind leads to the whole schema
		found = must(allBuiltinTypes().ObjectToTyped(pod)).Schema().Types
	}
	for _, definition := range found {
		if definition.Name == name && definition.Map != nil {
			return definition.Map
		}
	}
	return &smdschema.Map{}
}

// parserFor returns the named type with all that it refers to, or nil.
func parserFor(root string, byName map[string]string) *typed.Parser {
	var text strings.Builder
	// Package typed needs the last two for fields that no type has.
	names := []string{root, "__untyped_atomic_", "__untyped_deduced_"}
	for i := 0; i < len(names); i++ {
		definition := byName[names[i]]
		if definition == "" || root == "" {
			return nil
		}
		text.WriteString(definition)
		for _, reference := range strings.Split(definition, "namedType: ")[1:] {
			if name, _, _ := strings.Cut(reference, "\n"); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	parser := &typed.Parser{}
	if yaml.Unmarshal([]byte(text.String()), &parser.Schema.Types) != nil {
		return nil
	}
	return parser
}
