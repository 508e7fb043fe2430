package fileio

import (
	"reflect"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/sdk"
)

// FileName calls set for each row that a reader gives, with the path of its file as the pattern has matched it,
// before [sdk.EventTime] sees the row. T is the reader's type, and set is called concurrently.
func FileName[T any](set func(row *T, name string)) sdk.Option {
	option := files.FileName{Elem: reflect.TypeFor[T]()}
	if set != nil {
		option.Set = func(row mem.Pointer, name string) { set((*T)(row), name) }
	}
	return option
}
