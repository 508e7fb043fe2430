package table

import (
	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/livetable"
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/relation"
	"github.com/penstock-go/penstock/sdk"
)

// Expose lets a table be read while the pipeline runs: from Go through what it returns, and over HTTP under a name, through
// package monitor or --http. A read shows one whole tick. The rows are kept in memory and in checkpoints. A key may have several
// rows, so any table can be given one with [KeyBy].
//
// It is for the direct runner. On the others it does nothing, and reads find no tick. It takes an [sdk.TableFormat].
func Expose[K, V any](t Table[sdk.KV[K, V]], name string, opts ...sdk.Option) *sdk.Exposed[K, V] {
	var plain livetable.Format
	var rest []sdk.Option
	for _, opt := range opts {
		format, ok := opt.(sdk.TableFormat[K, V])
		if !ok {
			rest = append(rest, opt)
			continue
		}
		plain = livetable.Format{Columns: format.Columns}
		if format.AppendRow != nil {
			plain.AppendRow = func(dst []byte, row mem.Pointer) ([]byte, error) {
				return format.AppendRow(dst, (*sdk.KV[K, V])(row).Key, (*sdk.KV[K, V])(row).Value)
			}
		}
		if format.ParseKey != nil {
			plain.ParseKey = func(text string, key mem.Pointer) (err error) {
				*(*K)(key), err = format.ParseKey(text)
				return err
			}
		}
		plain.Compare = orderOf(format.Compare)
	}
	return (*sdk.Exposed[K, V])(expose(checked(t), name, plain, rest))
}

func expose(t relation.Table, name string, format livetable.Format, opts []sdk.Option) *livetable.Table {
	opts, leave := t.Pipeline().Composite("Expose", graph.With(opts, sdk.Named("Expose "+name)))
	defer leave()
	if t.Traits().Endless {
		opts = append(opts, sdk.Note("state grows without bound: it keeps every row in memory"))
	}
	return livetable.Expose(t.Changes(), name, format, append(opts, sdk.Named("Rows")))
}
