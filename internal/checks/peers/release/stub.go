package main

import (
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/txtar"
)

// stubs writes the API of a module as Go declarations with empty bodies, one file for
// each package. An unexported or internal type is in it if a user can reach it.
type stubs struct {
	own     []*types.Package
	pending []types.Object
	seen    map[types.Object]bool
}

func isPublic(p *types.Package) bool {
	return p.Name() != "main" && !strings.Contains(p.Path()+"/", "/internal/")
}

func writeStubs(today *program) (*txtar.Archive, error) {
	s := &stubs{own: today.own, seen: map[types.Object]bool{}}
	for _, p := range today.own {
		for _, name := range p.Scope().Names() {
			if obj := p.Scope().Lookup(name); isPublic(p) && obj.Exported() {
				s.need(obj)
			}
		}
	}
	files := map[string]*stub{}
	for i := 0; i < len(s.pending); i++ {
		obj := s.pending[i]
		path := obj.Pkg().Path()
		if files[path] == nil {
			files[path] = &stub{stubs: s, pkg: obj.Pkg(), imports: map[string]string{}, decls: map[string]string{}}
		}
		files[path].decls[obj.Name()] = files[path].declare(obj)
	}
	archive := &txtar.Archive{Comment: []byte("The public API, as .ci/record wrote it. See docs/compatibility.md.\n\n")}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		text, err := format.Source([]byte(files[path].String()))
		if err != nil {
			return nil, fmt.Errorf("the record of %s: %w", path, err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: path, Data: append(text, '\n')})
	}
	return archive, nil
}

func (s *stubs) need(obj types.Object) {
	if !s.seen[obj] && slices.Contains(s.own, obj.Pkg()) {
		s.seen[obj], s.pending = true, append(s.pending, obj)
	}
}

// reach asks for the declaration of each of the module's types that t names.
func (s *stubs) reach(t types.Type) {
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if obj := t.Obj(); obj.Pkg() != nil {
			s.need(obj.Pkg().Scope().Lookup(obj.Name()))
		}
		for arg := range t.TypeArgs().Types() {
			s.reach(arg)
		}
	case *types.Map:
		s.reach(t.Key())
		s.reach(t.Elem())
	case interface{ Elem() types.Type }:
		s.reach(t.Elem())
	case *types.Signature:
		for param := range t.TypeParams().TypeParams() {
			s.reach(param.Constraint())
		}
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			s.reach(v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			s.reach(field.Type())
		}
	case *types.Interface:
		for method := range t.ExplicitMethods() {
			s.reach(method.Type())
		}
		for embedded := range t.EmbeddedTypes() {
			s.reach(embedded)
		}
	case *types.Union:
		for term := range t.Terms() {
			s.reach(term.Type())
		}
	}
}

// stub is the file of one package.
type stub struct {
	*stubs
	pkg *types.Package
	// imports has paths by their local names, and decls has text by the declared name.
	imports, decls map[string]string
}

func (f *stub) String() string {
	text := "package " + f.pkg.Name() + "\n\n"
	for _, name := range slices.Sorted(maps.Keys(f.imports)) {
		text += fmt.Sprintf("import %s %q\n", name, f.imports[name])
	}
	for _, name := range slices.Sorted(maps.Keys(f.decls)) {
		text += "\n" + f.decls[name]
	}
	return text
}

func (f *stub) qualify(other *types.Package) string {
	if other == f.pkg {
		return ""
	}
	name := other.Name()
	for f.imports[name] != "" && f.imports[name] != other.Path() || f.pkg.Scope().Lookup(name) != nil {
		name += "_"
	}
	f.imports[name] = other.Path()
	return name
}

func (f *stub) spell(t types.Type) string {
	f.reach(t)
	return types.TypeString(t, f.qualify)
}

func (f *stub) declare(obj types.Object) string {
	switch obj := obj.(type) {
	case *types.Const:
		value := obj.Val().ExactString()
		if obj.Val().Kind() == constant.Float {
			value = "1.0 * " + value // It is written as a fraction of whole numbers.
		}
		if basic, ok := obj.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
			if basic.Kind() == types.UntypedRune {
				value = `'\x00' + ` + value
			}
			return fmt.Sprintf("const %s = %s", obj.Name(), value)
		}
		return fmt.Sprintf("const %s %s = %s", obj.Name(), f.spell(obj.Type()), value)
	case *types.Func:
		return "func " + f.signature(obj)
	case *types.TypeName:
		if alias, ok := obj.Type().(*types.Alias); ok {
			return fmt.Sprintf("type %s%s = %s", obj.Name(), f.parameters(alias.TypeParams()), f.spell(alias.Rhs()))
		}
		return f.declareType(obj.Type().(*types.Named))
	}
	return fmt.Sprintf("var %s %s", obj.Name(), f.spell(obj.Type()))
}

func (f *stub) signature(fn *types.Func) string {
	return fn.Name() + strings.TrimPrefix(f.spell(fn.Type()), "func") + " {}"
}

func (f *stub) parameters(list *types.TypeParamList) (text string) {
	for param := range list.TypeParams() {
		text += param.Obj().Name() + " " + f.spell(param.Constraint()) + ","
	}
	if text == "" {
		return ""
	}
	return "[" + text + "]"
}

func (f *stub) declareType(t *types.Named) string {
	var methods []string
	for _, method := range slices.SortedFunc(t.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }) {
		if method.Exported() {
			methods = append(methods, fmt.Sprintf("\nfunc (%s) %s", f.spell(method.Signature().Recv().Type()), f.signature(method)))
		}
	}
	return fmt.Sprintf("type %s%s %s%s", t.Obj().Name(), f.parameters(t.TypeParams()), f.underlying(t.Underlying()), strings.Join(methods, ""))
}

// underlying keeps of a struct's hidden fields only what a user can tell: that
// there are some, whether they can be compared, and what they promote.
func (f *stub) underlying(t types.Type) string {
	fields, ok := t.(*types.Struct)
	if !ok {
		return f.spell(t)
	}
	var text, hidden string
	for i := range fields.NumFields() {
		switch field := fields.Field(i); {
		case field.Embedded() && (field.Exported() || promotes(field.Type())):
			text += f.spell(field.Type()) + tag(fields, i) + "\n"
		case field.Exported():
			text += field.Name() + " " + f.spell(field.Type()) + tag(fields, i) + "\n"
		case !types.Comparable(field.Type()):
			hidden = "_ [0]func()\n"
		case hidden == "":
			hidden = "_ struct{}\n"
		}
	}
	return "struct {\n" + text + hidden + "}"
}

func tag(fields *types.Struct, i int) string {
	switch text := fields.Tag(i); {
	case text == "":
		return ""
	case strconv.CanBackquote(text):
		return " `" + text + "`"
	default:
		return " " + strconv.Quote(text)
	}
}

// promotes reports whether embedding t may give a struct exported fields or methods.
func promotes(t types.Type) bool {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				return true
			}
		}
	}
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(v *types.Var) bool { return v.Exported() || v.Embedded() })
}
