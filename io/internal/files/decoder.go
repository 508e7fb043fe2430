package files

import (
	"errors"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

// maxBatchRecords keeps the cells of a batch in the processor's cache.
const maxBatchRecords = 256

// decoder turns text into values, a batch of records at a time.
type decoder struct {
	scanner scanner
	parser  Parser
	batch   *Batch
}

// decode parses the next record, and those after it that start before the offset end and that the scanner has at hand, since reading
// more would move their text. It takes at most so many, and adds their values to the batch's columns or else to a slice.
// The error is that of the record after them.
func (d *decoder) decode(in *input, name string, most int, end int64, values *mem.Slice) (err error) {
	b, s := d.batch, &d.scanner
	b.Reset()
	for most = min(most, maxBatchRecords); err == nil && len(b.Records) < most && s.offset < end; {
		s.pinned = len(b.Records) > 0
		if s.pinned && s.plainLines(d.parser.Framer, &b.Records, most, end) {
			continue
		}
		var record Record
		if record, err = s.next(d.parser.Framer); err == nil {
			b.Records = append(b.Records, record)
		}
	}
	if errors.Is(err, errPinned) {
		err = nil
	}
	if len(b.Records) == 0 {
		return err
	}
	if b.Columns == nil && in.NewColumns != nil {
		b.Columns = in.NewColumns()
	}
	d.parser.Parse(b)
	made := b.layout.View(&b.values)
	for i := 0; in.setName != nil && i < made.Len(); i++ {
		in.setName(made.At(i), name)
	}
	b.layout.Append(values, made)
	return err
}
