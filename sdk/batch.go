package sdk

import (
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/driver"
)

// batch is the one implementation of driver.Batch. Like every generic type of the kernel, it is compiled
// anew for each type in a pipeline, so it leaves all that it can to plain functions.
type batch[T any] struct {
	values []T
	stamps driver.Stamps
	coder  *coder.Coder[T]
}

func (b *batch[T]) Len() int               { return len(b.values) }
func (b *batch[T]) Stamps() *driver.Stamps { return &b.stamps }

func (b *batch[T]) Format(row int) string { return fmt.Sprintf("%+v", b.values[row]) }

func (b *batch[T]) Reset() {
	clear(b.values)
	b.values, b.stamps.Times, b.stamps.Frames = b.values[:0], b.stamps.Times[:0], b.stamps.Frames[:0]
	b.stamps.Origins = b.stamps.Origins[:0]
}

func (b *batch[T]) Append(from driver.Batch) {
	source := from.(*batch[T])
	appendStamps(&b.stamps, len(b.values), &source.stamps, len(source.values))
	b.values = append(b.values, source.values...)
}

func (b *batch[T]) Gather(from driver.Batch, rows []int32) {
	source := from.(*batch[T])
	gatherStamps(&b.stamps, len(b.values), &source.stamps, rows)
	b.values = gather(b.values, source.values, rows)
}

func gather[C any](dst, from []C, rows []int32) []C {
	dst = slices.Grow(dst, len(rows))
	for _, row := range rows {
		dst = append(dst, from[row])
	}
	return dst
}

func (b *batch[T]) Encode(dst []byte) ([]byte, error) {
	return encodeBlock(dst, &b.stamps, len(b.values), func(dst []byte, row int) ([]byte, error) { return b.coder.Append(dst, &b.values[row]) })
}

func (b *batch[T]) Decode(src []byte) ([]byte, error) {
	before := len(b.values)
	rest, err := decodeBlock(src, &b.stamps, before, func(src []byte) ([]byte, error) {
		var zero T
		b.values = append(b.values, zero)
		return b.coder.Decode(src, &b.values[len(b.values)-1])
	})
	if err != nil {
		// OneEach counts on zeros beyond the end.
		clear(b.values[before:])
		b.values = b.values[:before]
	}
	return rest, err
}
