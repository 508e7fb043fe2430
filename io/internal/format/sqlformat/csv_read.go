package sqlformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/csvtext"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// csvParser turns a batch of cells into vectors, a column at a time.
type csvParser struct {
	*rowBuilder
	style  *csvStyle
	reader *csvtext.Reader
	usual  []usualReader
	// hasStrings says that a wanted column is one, and isUTF8 that all the text of the batch is then known to be valid.
	hasStrings, isUTF8 bool
}

func (s *csvStyle) newParser(_ []byte, rows *rowBuilder) files.Parser {
	rows.notation, rows.layouts = s.notation, s.layouts
	p, wanted := &csvParser{rowBuilder: rows, style: s}, make([]bool, len(rows.slots))
	for column, slot := range rows.slots {
		wanted[column] = slot >= 0
		p.hasStrings = p.hasStrings || slot >= 0 && rows.Columns[column].Type.Kind.IsString()
	}
	p.reader, p.usual = s.NewReader(wanted, rows.folders), rows.usualReaders()
	return files.Parser{Framer: s.NewFramer(), Top: p.reader.Top, Parse: p.parse}
}

func (p *csvParser) parse(batch *files.Batch) {
	records := batch.Records
	if !p.inFile {
		if records[0].Text == nil {
			return
		}
		records[0].Text = bytes.TrimSuffix(bytes.TrimSuffix(records[0].Text, []byte("\n")), []byte("\r"))
	}
	p.reader.Cut(records, true)
	p.isUTF8 = p.hasStrings && utf8.Valid(files.TextOf(records))
	rows := batch.Columns.(*Vectors)
	first := rows.grow(p.tags, len(records))
	for slot, column := range p.wanted {
		if p.isColumn(column) && p.reader.Places[column] >= 0 {
			continue
		}
		for i := range records {
			rows.columns[slot].Set(first+i, p.blank[slot])
		}
	}
	for column, slot := range p.slots {
		if slot >= 0 && p.reader.Places[column] >= 0 {
			p.readColumn(records, column, &rows.columns[slot], first)
		} else if p.unfit[column] != nil {
			records[0].Fault = p.unfit[column]
		}
	}
	mayRefuse, kept := p.mayRefuse(rows), first
	for i, count := range p.reader.Counts {
		record := &records[i]
		if count == 0 || record.Fault != nil && !p.lenient || mayRefuse && !p.accepts(record, rows, first+i) {
			continue
		}
		if kept < first+i {
			rows.move(kept, first+i)
		}
		kept++
	}
	rows.Truncate(kept)
	p.reader.AdviseTop(records)
}

// accepts reports whether the row of a record is to be kept, and otherwise notes why not.
func (p *csvParser) accepts(record *files.Record, rows *Vectors, at int) bool {
	p.scratch = rows.Row(p.scratch, at)
	if err := p.checkNulls(p.scratch, false); err != nil {
		record.Fault = errors.Join(record.Fault, err)
		return false
	}
	err := p.checkRow(connector.Record{Row: p.scratch})
	record.Fault = cmp.Or(record.Fault, err)
	return err == nil
}

// readColumn sets the values of a vector from first on. It reads runs of usual cells in a loop for their type, and leaves the others to value.
func (p *csvParser) readColumn(records []files.Record, column int, v *vector.Vector, first int) {
	p.column = &p.Columns[column]
	t, style, cells, place, counts := &p.column.Type, p.style, p.reader.Cells[column], p.reader.Places[column], p.reader.Counts
	isNull := func(i int) bool {
		return place >= counts[i] || style.hasNull && cells[i] == style.null && t.Kind != row.Array
	}
	for i := 0; i < len(cells); {
		end := i
		for end < len(cells) && place < counts[end] && (!style.hasNull || !isNull(end)) {
			end++
		}
		for ; i < end; i++ {
			if t.Kind.IsString() {
				i += p.copyTexts(v.Texts[first+i:], cells[i:end])
			} else if len(v.Words) > 0 {
				i += p.usual[column].readAll(v.Words[first+i:], cells[i:end])
			}
			if i == end {
				break
			}
			cell := cells[i]
			if style.guardFormulas && (t.Kind.IsString() || t.Kind.IsNested()) {
				cell = spreadsheet.Unguard(cell)
			}
			v.Set(first+i, p.value(t, cell))
			if p.fault != nil {
				records[i].Fault, p.fault = cmp.Or(records[i].Fault, p.fault), nil
			}
		}
		for ; i < len(cells) && isNull(i); i++ {
			v.Set(first+i, row.Value{})
		}
	}
}

// copyTexts copies the first cells, as long as they stand for themselves, and returns their number.
func (p *csvParser) copyTexts(to, cells []string) int {
	for i, cell := range cells {
		if cell != "" && cell[0] == '\'' || !p.isUTF8 && !utf8.ValidString(cell) {
			return i
		}
		to[i] = p.texts.Clone(cell)
	}
	return len(cells)
}

// value reads a cell, or an item of one. The result shares no memory with it.
func (p *csvParser) value(t *row.Type, text string) row.Value {
	switch style := p.style; {
	case t.Kind == row.Array && text == "":
		return row.ListValue()
	case t.Kind == row.Array:
		return p.items(text, func(int) *row.Type { return t.Elem })
	case style.hasNull && text == style.null:
		return row.Value{}
	case t.Kind.IsString():
		text = p.texts.Clone(text)
	case t.Kind.IsBytes():
	case strings.TrimSpace(text) == "":
		return row.Value{}
	case t.Kind == row.Decimal && t.Scale == 0 && format.IsShortened(text):
		return p.spoil(fmt.Errorf("%s is %s", format.Quote(text), p.remedies.Explain(text, format.Integer, p.notation)))
	case t.Kind == row.Decimal && t.Scale < 3 && style.Separator == ';' && p.notation.MayBeGrouped(text):
		return p.spoil(fmt.Errorf("%s would be rounded, and may be a whole number; set %s to '.' with %s, or else to ','", format.Quote(text), p.remedies.Thousands, p.remedies.DecimalComma))
	case t.Kind == row.Struct:
		if count := 1 + strings.Count(text, style.itemSeparator); count != len(t.Fields) {
			return p.spoil(fmt.Errorf("the ROW has %d fields, and the cell has %d, parted by %q", len(t.Fields), count, style.itemSeparator))
		}
		return p.items(text, func(i int) *row.Type { return &t.Fields[i].Type })
	}
	return p.scalar(t, text)
}

func (p *csvParser) items(text string, typeOf func(index int) *row.Type) row.Value {
	var items raw.List[row.Value]
	index := 0
	for item := range strings.SplitSeq(text, p.style.itemSeparator) {
		items.Add(p.value(typeOf(index), item))
		index++
	}
	return p.nestedValue(items.Value())
}
