package row

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/format/usual"
)

func checkAgainstGeneralCode(t *testing.T, text string) {
	for _, of := range []Type{Of(Int), Of(BigInt), {Kind: Timestamp}, {Kind: Timestamp, Precision: 2}, {Kind: Timestamp, Precision: 3}, {Kind: TimestampLTZ, Precision: 9}} {
		got, err := of.Parse(text)
		if want, failure := of.parse(text); (err == nil) != (failure == nil) || err == nil && got != want {
			t.Fatalf("%q as %v is %v, %v, and by the general code %v, %v", text, of, got, err, want, failure)
		}
	}
}

func TestEveryUsualDateIsReadAsByTheGeneralCode(t *testing.T) {
	for _, year := range []int{0, 1, 99, 100, 400, 1900, 1969, 1970, 2000, 2023, 2024, 9999} {
		for month := range 14 {
			for day := range 33 {
				checkAgainstGeneralCode(t, fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d.125", year, month, day, (day+month)%25, 28+day, 47+month))
			}
		}
	}
	if millis, ok := new(usual.Timestamps).Read("2024-02-29T12:00:01"); !ok || millis != time.Date(2024, 2, 29, 12, 0, 1, 0, time.UTC).UnixMilli() {
		t.Errorf("a leap day gives %d, %t", millis, ok)
	}
}

func FuzzUsualSpellings(f *testing.F) {
	for _, text := range []string{"0", "2147483648", "9223372036854775808", "2024-01-01 00:00:00", "1969-12-31T23:59:59.999", "2024-01-01 00:00:00.", "2024-01-01 00:00:00+0100"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkAgainstGeneralCode(t, strings.TrimSpace(text)) })
}
