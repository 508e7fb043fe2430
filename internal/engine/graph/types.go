package graph

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/fault"
	"github.com/penstock-go/penstock/internal/engine/mem"
)

// UseCodec gives the encoding of a type to the steps that are added from now on.
func (p *Pipeline) UseCodec(custom codec.Custom) {
	p.customs = append(slices.Clip(p.customs), custom)
	if typ := custom.Type(); typ != nil && IsKV(typ) {
		// The pairs that the engine composes are saved, and written to dead letters, as the KV that they stand for.
		p.customs = append(p.customs, custom.As(mem.PairOf(typ.Field(0).Type, typ.Field(1).Type)))
	}
	clear(p.types)
}

// Customs returns the encodings that have been given so far.
func (p *Pipeline) Customs() []codec.Custom { return p.customs }

// Type returns the pipeline's codec of a type. If the type cannot be encoded, it records why, once.
func (p *Pipeline) Type(typ reflect.Type) *codec.Type {
	t := p.types[typ]
	if t == nil {
		t = codec.Of(typ, p.customs)
		p.types[typ] = t
		p.errorOncePerPlace(t.Err())
	}
	return t
}

// KeyType is [Pipeline.Type] for a type whose values are compared or hashed.
func (p *Pipeline) KeyType(typ reflect.Type) *codec.Type {
	t := p.Type(typ)
	p.errorOncePerPlace(t.CheckKey())
	return t
}

// errorOncePerPlace keeps a composite transform from reporting one bad type for each of its steps.
func (p *Pipeline) errorOncePerPlace(err error) {
	if last := p.lastError(); err != nil && (last == nil || last.Place != fault.UserPlace()) {
		p.Errorf("%w", err)
	}
}

var sdkPath = path.Dir(slotType.PkgPath())

// IsKV reports whether t is an sdk.KV.
func IsKV(t reflect.Type) bool { return t.PkgPath() == sdkPath && strings.HasPrefix(t.Name(), "KV[") }

// Pair describes an sdk.KV, or a type that [mem.PairOf] has made. The key is at offset 0.
type Pair struct {
	Key, Value *codec.Type
	ValueAt    uintptr
}

// Pair returns the parts of a pair.
func (p *Pipeline) Pair(typ reflect.Type) Pair {
	return Pair{p.KeyType(typ.Field(0).Type), p.Type(typ.Field(1).Type), typ.Field(1).Offset}
}

// ValueOf returns the value of one pair.
func (p Pair) ValueOf(pair mem.Pointer) mem.Pointer { return mem.Add(pair, p.ValueAt) }

// importPath matches what reflect puts before the package names in type arguments.
var importPath = regexp.MustCompile(`[\w./~-]+/`)

// TypeName names a type for people. A pair that the engine has composed goes by the name that users know.
func TypeName(t reflect.Type) string {
	if t.Name() == "" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(0).Name == "Key" && t.Field(1).Name == "Value" {
		return "sdk.KV[" + TypeName(t.Field(0).Type) + "," + TypeName(t.Field(1).Type) + "]"
	}
	return importPath.ReplaceAllString(t.String(), "")
}
