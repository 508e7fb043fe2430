package sdk

import (
	"github.com/penstock-go/penstock/internal/engine/batch"
	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/op"
	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/internal/engine/state"
)

// A skin is compiled in the user's package, which does not import the engine. The compiler can inline an engine's function
// there only if a package that the user does import has inlined it too, and so carries its body. This function, which
// never runs, does that for those that skins call for each element.
//
// A skin that is small enough to be inlined itself is marked go:noinline. Its closures would otherwise be compiled
// once more at each call, and with nothing inlined in them.
func inlinedInSkins(ctx *op.Context, in *batch.Batch, out *op.Outlet, key *state.Store, entries *state.Entries, fetch *source.Fetch, typ *codec.Type) {
	value := mem.Hide(in.Values().At(in.Values().Len()))
	_, _, _, _ = ctx.Stopping(0), in.Typed(), out.Slice(), out.Room()
	_, _, _, _, _ = key.Key(), key.State(), entries.Len(), fetch.Slice(), fetch.Full()
	_, _, _ = typ.Equal(value, value), typ.Compare(value, value), typ.Hash(value, 0)
	typ.Canonicalize(value)
	out.Inherit()
}

var _ = inlinedInSkins
