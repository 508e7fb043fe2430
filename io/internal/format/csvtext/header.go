package csvtext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/internal/format/spreadsheet"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/format"
)

const (
	// maxColumns is far more than any spreadsheet has.
	maxColumns = 1 << 16
	// topBytes is how far into a file a header that was not announced is looked for.
	topBytes = 2048

	usualSeparators = ",;\t|"
)

// Top is the Top of a [files.Parser]. It learns from the header, or else from the first row, which cell is which.
func (r *Reader) Top(record []byte) (files.Role, error) {
	line := string(record)
	// Excel takes the separator from such a first line.
	if named, ok := strings.CutPrefix(strings.Trim(line, `"`), "sep="); ok && len(named) == 1 {
		if named[0] != r.Separator {
			return 0, r.otherSeparator(named[0])
		}
		return files.AboveHeader, nil
	}
	err := r.split(&r.row, line, maxColumns, false)
	switch blank := err == nil && r.row.filled == 0; {
	case r.isComment(line), blank && (r.HasHeader || r.SkipEmpty || r.row.count == 1 && !r.BlankIsRow):
		return files.AboveHeader, nil
	case len(line) > 3 && (line[0]|line[2] == 0 || line[1]|line[3] == 0) && !strings.Contains(line, "\x00\x00"):
		return 0, fmt.Errorf("every other byte is 0, as in UTF-16; name the encoding with %s", r.Remedies.Encoding)
	case r.HasHeader:
		return files.Header, r.bindHeader(line, err)
	case err != nil:
		r.row = cells{}
	}
	// A file in a partition's folder has either all the columns or, as a rule, only the others.
	hasAll := r.row.count >= len(r.Places)
	if first := slices.IndexFunc(r.Folders, func(f *files.Folder) bool { return f != nil }); first >= 0 && first < len(r.row.texts) && (r.Ragged || r.KeepRagged) {
		hasAll = hasAll || r.row.texts[first] == r.Folders[first].Value
	}
	r.bindByPlace(!hasAll, 0)
	r.trimIfPadded(line, 2)
	if r.row.filled <= r.minWidth {
		r.maxWidth = max(r.minWidth, r.row.count)
	}
	return files.FirstRow, nil
}

// trimIfPadded looks for a space after each separator of the file's first line, which must have so many.
func (r *Reader) trimIfPadded(line string, separators int) {
	line = strings.TrimRight(line, string(r.Separator)+" ")
	count := strings.Count(line, string(r.Separator))
	r.trim = r.Trim || r.TrimIfPadded && r.row.filled > separators && count == strings.Count(line, string(r.Separator)+" ")
}

// AdviseTop adds to the fault of a file's first row that it may be no row at all.
func (r *Reader) AdviseTop(records []files.Record) {
	first := &records[0]
	if !r.advised && r.inFile && !r.HasHeader && first.Offset < topBytes && first.Fault != nil && !errors.As(first.Fault, new(*files.Problem)) {
		first.Fault = fmt.Errorf("%w; if the line is a title, or a header of other names, set %s", first.Fault, r.Remedies.SkipLines)
	}
	r.advised = true
}

func (r *Reader) bindByPlace(withoutFolders bool, maxWidth int) {
	places, width := make([]int, len(r.wanted)), 0
	for column := range places {
		places[column] = -1
		if !withoutFolders || r.Folders[column] == nil {
			places[column] = width
			width++
		}
	}
	r.bind(places, width, maxWidth)
}

func (r *Reader) bindHeader(line string, splitErr error) error {
	names := r.row.texts
	if splitErr != nil {
		names = nil // Quotes that make no sense point to another separator, or to a title.
	} else if r.row.count > maxColumns {
		return fmt.Errorf("the header has %d columns, and the limit is %d", r.row.count, maxColumns)
	}
	places, err := r.findColumns(names)
	if err != nil {
		return err
	}
	if missing := r.missing(places); len(missing) > 0 {
		return r.explainHeader(line, places, missing)
	}
	r.header = line
	r.trimIfPadded(line, 1)
	r.bind(places, r.row.filled, r.row.count)
	return nil
}

// findColumns returns the index among names of each column, or -1.
func (r *Reader) findColumns(names []string) (places []int, err error) {
	places = slices.Repeat([]int{-1}, len(r.wanted))
	best, rivals := make([]naming.Match, len(places)), make([]int, len(places))
	for place, name := range names {
		switch column, match := r.Columns.Find(spreadsheet.Unguard(strings.TrimSpace(name)), place); {
		case column < 0:
		case match > best[column]:
			places[column], best[column], rivals[column] = place, match, 0
		case match == best[column]:
			rivals[column] = place
		}
	}
	for column, rival := range rivals {
		if rival > 0 {
			return places, fmt.Errorf("columns %d and %d of the header both match %q; rename one", places[column]+1, rival+1, r.Columns.List[column])
		}
	}
	return places, nil
}

// missing returns the names of the columns that have no place and need one. A header must name at least one.
func (r *Reader) missing(places []int) (names []string) {
	for column, name := range r.Columns.List {
		if places[column] < 0 && r.Folders[column] == nil && !slices.Contains(r.Optional, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 && named(places) == 0 && len(r.Optional) >= len(places) {
		return r.Columns.List
	}
	return names
}

func named(places []int) (count int) {
	for _, place := range places {
		count += min(place+1, 1)
	}
	return count
}

// explainHeader gives the likely reason why a row lacks the names of columns.
func (r *Reader) explainHeader(line string, places []int, missing []string) error {
	for _, separator := range []byte(usualSeparators + ": ") {
		other := Dialect{Separator: separator, Quote: r.Quote}
		if other.split(&r.row, line, maxColumns, false) != nil {
			continue
		}
		if more, _ := r.findColumns(r.row.texts); named(more) > max(named(places), min(len(places)-1, 1)) {
			return r.otherSeparator(separator)
		}
	}
	switch {
	case !utf8.ValidString(line):
		return r.Remedies.NotUTF8()
	case named(places) > 0:
		return fmt.Errorf("the header %s lacks the columns %q; %s", format.Quote(line), missing, r.Remedies.Missing)
	}
	return fmt.Errorf("expected a header with the columns %q, and found %s; if a title stands above the header, set %s, and if there is no header, %s",
		missing, format.Quote(line), r.Remedies.SkipLines, r.Remedies.NoHeader)
}

func (r *Reader) otherSeparator(found byte) error {
	return fmt.Errorf("the cells seem to be separated by %q and not by %q; set "+r.Remedies.Separator, found, r.Separator, found)
}

func (r *Reader) isName(cell string) bool {
	if cell == "" || !r.initials[cell[0]] {
		return false
	}
	column, _ := r.Columns.Find(cell, 0)
	return column >= 0
}

// spotHeader returns an error if the last row seems to be a header. At the top of a file that should have none, it needs two of
// the columns' names or the only one, and elsewhere all. If it names any in another place, no later row can be trusted.
func (r *Reader) spotHeader(line string, offset int64) error {
	needed := max(named(r.Places), 2)
	if offset < topBytes && r.SpotHeader {
		needed = max(min(r.minWidth, 2), 1)
	} else if !r.isName(r.row.texts[0]) || r.HasHeader && line == string(r.EndRow([]byte(r.header), 0, false, r.header)) {
		return nil
	}
	places, _ := r.findColumns(r.row.texts)
	if named(places) < needed {
		return nil
	}
	moved := false
	for column, place := range places {
		moved = moved || place >= 0 && place != r.Places[column]
	}
	advice := "if it is a header, " + r.Remedies.IsHeader
	if r.HasHeader {
		advice = "it seems to be the header of another file, which differs from this one's; keep those files apart"
	}
	return &files.Problem{Cause: fmt.Errorf("the row has the names of the columns; %s", advice), WholeFile: moved}
}
