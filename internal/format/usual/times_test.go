package usual

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTimesAreWrittenAsByPackageTimeAndReadBack(t *testing.T) {
	var timestamps Timestamps
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(-1e11, 3e11).Draw(t, "second"), 0).UTC()
		for _, step := range rapid.SliceOf(rapid.SampledFrom([]time.Duration{0, 1e3, 1e6, 1e7, 1e8, 7e9, time.Hour})).Draw(t, "steps") {
			at = at.Add(step)
			text := string(AppendFraction(AppendClock(append(AppendDate(nil, at), ' '), at), at))
			if want := at.Format(time.DateTime + ".999999999"); text != want {
				t.Fatalf("got %s, want %s", text, want)
			}
			millis, ok := timestamps.Read(text)
			if ok != (at.Year() >= 100 && at.Year() <= 9999 && at.Nanosecond()%1e6 == 0) || ok && millis != at.UnixMilli() {
				t.Fatalf("%s is read as %d, %t", text, millis, ok)
			}
		}
	})
}
