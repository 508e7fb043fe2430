package sqlformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/arena"
	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/io/internal/format/csvtext"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// csvParser turns a batch of cells into rows, a column at a time.
type csvParser struct {
	*rowBuilder
	style  *csvStyle
	reader *csvtext.Reader
	values arena.Slices[row.Value]
	texts  arena.Strings
}

func (s *csvStyle) newParser(_ []byte, rows *rowBuilder) files.Parser {
	rows.notation, rows.layouts = s.notation, s.layouts
	p, wanted := &csvParser{rowBuilder: rows, style: s}, make([]bool, len(rows.slots))
	for column, slot := range rows.slots {
		wanted[column] = slot >= 0
	}
	p.reader = s.NewReader(wanted, rows.folders)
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
	hasFacts := slices.ContainsFunc(p.blank, func(v row.Value) bool { return !v.IsNull() })
	batch.OneEach()
	values := files.Values[connector.Record](batch)
	for i := range records {
		values[i].Row = p.values.Take(len(p.blank))
		if hasFacts {
			copy(values[i].Row, p.blank)
		}
	}
	for column, slot := range p.slots {
		if slot >= 0 && p.reader.Places[column] >= 0 {
			p.column = &p.Columns[column]
			p.readColumn(batch, p.reader.Cells[column], p.reader.Places[column], slot)
		} else if p.unfit[column] != nil {
			records[0].Fault = p.unfit[column]
		}
	}
	files.Keep(batch, func(made *connector.Record, i int) bool {
		if p.reader.Counts[i] == 0 || records[i].Fault != nil && !p.lenient {
			return false
		}
		err := p.checkNulls(made.Row, false)
		if err != nil {
			records[i].Fault = errors.Join(records[i].Fault, err)
		}
		return err == nil
	})
	p.reader.AdviseTop(records)
}

// readColumn reads the commonest cells itself, and leaves the others to value.
func (p *csvParser) readColumn(batch *files.Batch, cells []string, place, slot int) {
	values := files.Values[connector.Record](batch)
	t, style, maxDigits := &p.column.Type, p.style, 0
	if t.Kind.IsInteger() {
		maxDigits = format.DigitsIn(t.Kind.Bits())
	}
	// Rows in order of time often share one.
	last, lastValue, repeats := "", row.Value{}, t.Kind.IsTimestamp() || t.Kind == row.Date
	isText, isDouble := t.Kind.IsString(), t.Kind == row.Double && p.notation == format.Notation{}
	for i, count := range p.reader.Counts {
		cell, v := cells[i], &values[i].Row[slot]
		switch {
		case place >= count || style.hasNull && cell == style.null && t.Kind != row.Array:
			*v = row.Value{}
			continue
		case cell == "":
		case len(cell) <= maxDigits:
			if n, err := strconv.Atoi(cell); err == nil {
				*v = row.IntValue(int64(n))
				continue
			}
		case isText && cell[0] != '\'' && utf8.ValidString(cell):
			*v = row.TextValue(p.texts.Clone(cell))
			continue
		case isDouble:
			if f, err := strconv.ParseFloat(cell, 64); err == nil {
				*v = row.FloatValue(f)
				continue
			}
		case repeats && cell == last:
			*v = lastValue
			continue
		case repeats && len(p.layouts) == 0:
			if at, ok := usualMoment(t, cell); ok {
				*v, last, lastValue = at, cell, at
				continue
			}
		}
		if style.guardFormulas && (isText || t.Kind.IsNested()) {
			cell = spreadsheet.Unguard(cell)
		}
		*v = p.value(t, cell)
		if p.fault != nil {
			batch.Records[i].Fault, p.fault = cmp.Or(batch.Records[i].Fault, p.fault), nil
		}
	}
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
