package sqlformat

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/sql/raw"
	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/io/internal/format"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var usualTypes = []row.Type{
	row.Of(row.Boolean), row.Of(row.TinyInt), row.Of(row.Int), row.Of(row.BigInt), row.Of(row.Float), row.Of(row.Double), row.Of(row.Date),
	{Kind: row.Decimal, Precision: 4, Scale: 2}, {Kind: row.Decimal, Precision: 3, Scale: 3}, {Kind: row.Decimal, Precision: 18}, {Kind: row.Decimal, Precision: 38, Scale: 20},
	{Kind: row.Timestamp}, {Kind: row.Timestamp, Precision: 2}, {Kind: row.Timestamp, Precision: 3}, {Kind: row.TimestampLTZ, Precision: 9},
}

// checkUsual compares the quick readers with the general code, and returns how many of them took a text.
func checkUsual(t rapid.TB, texts ...string) (taken int) {
	b := &rowBuilder{declaration: declaration{remedies: new(format.Remedies)}}
	for _, of := range usualTypes {
		b.Columns = append(b.Columns, row.Column{Type: of})
	}
	for i, reader := range b.usualReaders() {
		for _, text := range texts {
			word, ok := reader.read(text)
			if !ok {
				continue
			}
			// Type.Parse has a quick way too, which the space keeps it from.
			taken, b.column = taken+1, &b.Columns[i]
			got, want := row.Value(raw.Of(vector.TagOf(usualTypes[i]), word, "")), b.scalar(&usualTypes[i], text)
			if parsed, err := usualTypes[i].Parse(" " + strings.TrimSuffix(text, "Z")); got != want || got != parsed || b.fault != nil || err != nil {
				t.Fatalf("%q as %v is %v, and by the general code %v, %v, %v, %v", text, usualTypes[i], got, want, b.fault, parsed, err)
			}
		}
	}
	return taken
}

func TestUsualValuesAreReadAsByTheGeneralCode(t *testing.T) {
	texts := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{0,20}`), rapid.StringMatching(`-?[0-9]{0,3}\.[0-9]{0,4}`), rapid.StringMatching(`-?[019]{1,12}\.[059/:]{1,12}`),
		rapid.StringMatching(`(0099|1900|2000|2024)-[01][0-3]-[0-3][019]([ T][0-2][034]:[056]9:[056]0(\.[09:]{0,4})?Z?)?`),
		rapid.SampledFrom([]string{"true", "false", "127", "128", "-128", "-129", "2147483648", "9007199254740993", "NaN", "1e3"}),
	)
	taken := 0
	rapid.Check(t, func(t *rapid.T) { taken += checkUsual(t, rapid.SliceOfN(texts, 50, 50).Draw(t, "texts")...) })
	if taken == 0 {
		t.Error("no text was usual")
	}
}

func FuzzUsualValues(f *testing.F) {
	for _, text := range []string{"-12.50", "123456789012345678", "2024-02-29", "2024-02-29T23:59:59.12Z"} {
		f.Add(text, "2024-02-29 00:00:00")
	}
	f.Fuzz(func(t *testing.T, first, second string) { checkUsual(t, first, second) })
}
