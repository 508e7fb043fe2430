package csvtext

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/format/naming"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/internal/format"
)

// frame cuts text into rows, a few bytes at a time.
func frame(d *Dialect, text string, step int) (rows []string) {
	f, start := d.NewFramer(), 0
	for at := 0; at < len(text); {
		end := min(at+step, len(text))
		if n := f.End([]byte(text[at:end])); n >= 0 {
			end = at + n
			rows, start = append(rows, text[start:end-1]), end
		}
		at = end
	}
	return append(rows, text[start:])
}

func FuzzCells(f *testing.F) {
	for _, text := range []string{"a,b\n\"c\n,\"\"\",\n", ` "a" ,5" x`, "\"a\"b,\"c\nd\"\n\"e", "\"\"\n\n,\r\n", "a, \"b\\\"\n\"\" \" ,c\\\nd\ne"} {
		f.Add(text, uint8(0), false)
		f.Add(text, uint8(2), true)
	}
	f.Fuzz(func(t *testing.T, text string, step uint8, escapes bool) {
		d := &Dialect{Separator: ',', Quote: '"'}
		if escapes {
			d.Escape = '\\'
		}
		rows := frame(d, text, len(text))
		filetest.Same(t, rows, frame(d, text, int(step)+1))
		var got [][]string
		for i, row := range rows {
			var c cells
			if err := d.split(&c, row, maxColumns, false); errors.Is(err, errOpenQuote) && i < len(rows)-1 {
				t.Fatalf("the row %q was cut inside quotes", row)
			} else if err == nil && row != "" {
				got = append(got, c.texts)
			}
		}
		// Package csv is stricter, and has other rules for CR.
		oracle := csv.NewReader(strings.NewReader(text))
		oracle.FieldsPerRecord = -1
		if want, err := oracle.ReadAll(); err == nil && !escapes && !strings.Contains(text, "\r") {
			filetest.Same(t, want, got)
		}
	})
}

func TestUsualLinesAreCutAsAnyOther(t *testing.T) {
	lines := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"", " ", "7", "7", " 8 ", "a", "b", "c", "#", "\ufeffa", `"q,"`}), 1, 5), func(cells []string) string { return strings.Join(cells, ",") })
	usual := 0
	rapid.Check(t, func(t *rapid.T) {
		flags := rapid.SliceOfN(rapid.Bool(), 8, 8).Draw(t, "flags")
		layout := Layout{
			Dialect: Dialect{Separator: ',', Quote: '"', Comments: flags[0]}, Columns: naming.NewNames([]string{"a", "b", "c"}), Remedies: &format.Remedies{},
			HasHeader: flags[1], Trim: flags[2], Ragged: flags[3], SkipEmpty: flags[4],
		}
		r := layout.NewReader(flags[5:], make([]*files.Folder, 3))
		_, err := r.Top([]byte(rapid.SampledFrom([]string{"a,b,c", "c,x,a,b", "b,a,c,"}).Draw(t, "first")))
		filetest.Same(t, nil, err)
		for _, line := range rapid.SliceOfN(lines, 40, 80).Draw(t, "lines") {
			records := []files.Record{{Text: []byte(line)}}
			r.Cut(records, true)
			if !r.isUsual(&records[0], line) || r.Counts[0] == 0 {
				continue
			}
			usual++
			got := fmt.Sprintf("%d %v %q", r.Counts[0], records[0].Fault, r.Cells)
			count, err := r.cutAny(0, line, 0)
			filetest.Same(t, fmt.Sprintf("%d %v %q", count, err, r.Cells), got)
		}
	})
	if usual == 0 {
		t.Error("no line was usual")
	}
}
