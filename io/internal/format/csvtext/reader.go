package csvtext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/penstock-go/penstock/internal/format/marks"
	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
)

// Layout says how the rows of a table lie in its files or messages.
type Layout struct {
	Dialect
	Columns  *naming.Names
	Remedies *format.Remedies
	// Optional has the columns that a header may lack.
	Optional []string
	// HasHeader says that each file starts with one. Otherwise SpotHeader rejects an early row that has the columns' names.
	HasHeader, SpotHeader bool
	// Trim drops the spaces around cells without quotes. TrimIfPadded does so if the first line has one after each separator.
	Trim, TrimIfPadded bool
	// Ragged takes rows that lack cells at their end, or have more that are empty. KeepRagged keeps them too, with a fault.
	Ragged, KeepRagged bool
	// SkipEmpty passes over rows of nothing but separators, and BlankIsRow makes a blank line a row of one cell.
	SkipEmpty, BlankIsRow bool
}

// Reader cuts the records of one file, or of messages, into cells.
type Reader struct {
	*Layout
	// Cells has, for each wanted column that the file has, its cell in each record of the last batch.
	Cells [][]string
	// Counts has the number of cells in each of those records, or 0 if it is no row.
	Counts []int
	// Places has the index of each column in a row, or -1 if the file lacks it.
	Places []int
	// Folders has the folder that gives each column, or nil.
	Folders []*files.Folder

	wanted []bool
	// initials marks the bytes that a column's name may start with.
	initials [256]bool
	// filling has the wanted columns that the file has.
	filling []placedColumn
	// separators finds those of a batch.
	separators marks.Finder
	// A row has from minWidth to maxWidth cells. They differ if the file's first row ends in separators.
	minWidth, maxWidth    int
	header                string
	inFile, trim, advised bool
	row                   cells
}

type placedColumn struct {
	column, place int
	// cells are those in [Reader.Cells].
	cells []string
}

// NewReader returns a reader of the wanted columns. folders is nil for messages; otherwise [Reader.Top] comes first.
func (l *Layout) NewReader(wanted []bool, folders []*files.Folder) *Reader {
	r := &Reader{Layout: l, Cells: make([][]string, len(wanted)), wanted: wanted, Folders: folders, inFile: folders != nil, trim: l.Trim}
	if r.inFile && (l.HasHeader || l.SpotHeader) {
		for _, name := range l.Columns.List {
			r.initials[(strings.ToLower(name) + " ")[0]], r.initials[(strings.ToUpper(name) + " ")[0]] = true, true
		}
	}
	r.bindByPlace(false, maxColumns)
	return r
}

func (r *Reader) bind(places []int, minWidth, maxWidth int) {
	r.Places, r.minWidth, r.maxWidth, r.filling = places, minWidth, max(minWidth, maxWidth), nil
	for column, place := range places {
		if place >= 0 && r.wanted[column] {
			r.filling = append(r.filling, placedColumn{column: column, place: place})
		}
	}
}

// Cut fills Cells and Counts, and notes the faults of the records. With borrow, the cells share the records' memory.
func (r *Reader) Cut(records []files.Record, borrow bool) {
	r.Counts = slices.Grow(r.Counts[:0], len(records))[:len(records)]
	for i := range r.filling {
		c := &r.filling[i]
		c.cells = slices.Grow(c.cells[:0], len(records))[:len(records)]
		r.Cells[c.column] = c.cells
	}
	r.separators.Reset(marks.SetOf(r.Separator), files.TextOf(records))
	for i := range records {
		record := &records[i]
		line := unsafe.String(unsafe.SliceData(record.Text), len(record.Text))
		if !borrow {
			line = strings.Clone(line)
		}
		if r.isUsual(record, line) && r.cutUsual(i, line, int(record.Offset-records[0].Offset)) {
			r.Counts[i] = r.minWidth
		} else {
			r.Counts[i], record.Fault = r.cutAny(i, line, record.Offset)
		}
	}
}

// isUsual reports whether a line has no quotes, and can be neither blank nor a comment nor a header.
func (r *Reader) isUsual(record *files.Record, line string) bool {
	const byteOrderMark = 0xef
	if line == "" || line == r.header || record.Offset < topBytes && r.SpotHeader {
		return false
	}
	c := line[0]
	if r.initials[c] {
		if first, _, _ := strings.Cut(line, string(r.Separator)); r.isName(first) {
			return false
		}
	}
	return c > ' ' && c != r.Separator && c != '#' && c != byteOrderMark && (record.Plain || r.isPlain(record.Text))
}

// cutUsual cuts a line that is at an offset in its batch. It reports false if that has not the usual number of cells.
func (r *Reader) cutUsual(i int, line string, offset int) bool {
	last, end := r.minWidth-1, offset+len(line)
	if last < 0 {
		return false
	}
	ends := r.separators.From(offset, last+1)
	if len(ends) <= last || ends[last] < end || last > 0 && ends[last-1] >= end {
		return false
	}
	r.separators.Pass(last)
	filling := r.filling
	for k := range filling {
		c, start := &filling[k], 0
		if c.place > 0 {
			start = ends[c.place-1] + 1 - offset
		}
		c.cells[i] = line[start : min(ends[c.place], end)-offset]
	}
	for k := 0; r.trim && k < len(filling); k++ {
		filling[k].cells[i] = strings.TrimSpace(filling[k].cells[i])
	}
	return true
}

func (r *Reader) cutAny(i int, line string, offset int64) (count int, err error) {
	if r.inFile {
		// Files that were joined end to end have their byte order marks and headers in the middle.
		line = strings.TrimPrefix(line, "\ufeff")
	}
	if r.isComment(line) || line == r.header && r.minWidth > 1 {
		return 0, nil
	}
	row := &r.row
	switch err := r.split(row, line, r.minWidth+1, r.trim); {
	case errors.Is(err, errOpenQuote):
		return 0, &files.Problem{Cause: err, WholeFile: true}
	case err != nil:
		return 0, r.explain(err, line)
	case row.filled == 0 && (r.SkipEmpty || row.count == 1 && !r.BlankIsRow):
		return 0, nil
	}
	if err := r.spotHeader(line, offset); err != nil {
		return 0, err
	}
	if row.filled > r.minWidth {
		return 0, r.wrongWidth(line)
	}
	for _, c := range r.filling {
		c.cells[i] = ""
		if c.place < row.count {
			c.cells[i] = row.texts[c.place]
		}
	}
	switch {
	case r.Ragged || r.minWidth <= row.count && row.count <= r.maxWidth:
		return max(row.count, r.minWidth), nil
	case r.KeepRagged:
		return row.count, r.wrongWidth(line)
	}
	return 0, r.wrongWidth(line)
}

func (r *Reader) wrongWidth(line string) error {
	advice := fmt.Sprintf("a cell that holds %q needs quotes around it, and every column needs a name", r.Separator)
	if r.row.filled <= r.minWidth {
		advice = fmt.Sprintf("if only empty cells at its end make the difference, set %s, and %s", r.Remedies.Ragged, r.Remedies.NotData())
	}
	return r.explain(fmt.Errorf("expected %d cells, and the row has %d; %s", r.minWidth, r.row.count, advice), line)
}

// explain gives a likelier cause than err, if it finds one.
func (r *Reader) explain(err error, line string) error {
	fits := func(separator rune) bool { return strings.Count(line, string(separator)) >= max(r.minWidth-1, 1) }
	if at := strings.IndexFunc(usualSeparators, fits); at >= 0 && !fits(rune(r.Separator)) && !r.HasHeader {
		return r.otherSeparator(usualSeparators[at])
	}
	if strings.HasPrefix(line, "#") && r.Remedies.Comments != "" {
		return fmt.Errorf("%w; if it is a comment, set %s", err, r.Remedies.Comments)
	}
	return err
}
