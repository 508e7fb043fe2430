package javatime

import (
	"strings"
	"testing"
	"time"
)

func FuzzWhatIsWrittenReadsBack(f *testing.F) {
	f.Add("EEE, d MMMM yyyy h:mm:ss a XXX", "Thu, 29 February 2024 1:04:05 PM +01:00", int32(1e9))
	f.Add("yyyyDDDkkmmss''S", "x", int32(-5))
	f.Fuzz(func(t *testing.T, pattern, text string, seconds int32) {
		at := time.Unix(int64(seconds), 0).UTC()
		if l, err := Compile(pattern); err == nil {
			for _, text := range []string{text, l.Format(at)} {
				if p, _ := l.Parse(text); !strings.HasSuffix(text, p.Rest) {
					t.Fatalf("%q leaves %q of %q", pattern, p.Rest, text)
				}
			}
		}
		for _, whole := range []string{"EEEE MMM d, yyyy hh:mm:ss a Z", "yyyyMMddHHmmssSSS", "yyyy D k m s"} {
			l, _ := Compile(whole)
			if p, ok := l.Parse(l.Format(at)); !ok || p.Rest != "" || !p.Wall.Equal(at) {
				t.Fatalf("%q writes %v as %q, and reads that as %v", whole, at, l.Format(at), p)
			}
		}
	})
}
