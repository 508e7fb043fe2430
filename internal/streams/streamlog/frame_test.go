package streamlog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/sdk"
)

var sameFrames = cmp.Options{cmp.AllowUnexported(Frame{}, Header{}), cmpopts.EquateEmpty()}

func TestFramesRoundTripAndNoPrefixPasses(t *testing.T) {
	times := rapid.Map(rapid.Int64Range(int64(sdk.MinTime), int64(sdk.MaxTime)), func(n int64) sdk.Time { return sdk.Time(n) })
	records := rapid.Custom(func(t *rapid.T) Record {
		return Record{
			times.Draw(t, "due"), times.Draw(t, "time"), rapid.Bool().Draw(t, "delete"),
			rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "keys"), rapid.SliceOf(rapid.Byte()).Draw(t, "value"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := &Frame{Header: Header{flagMore, "life", 3, rapid.Int64().Draw(t, "offset"), times.Draw(t, "watermark")}, Records: rapid.SliceOfN(records, 0, 5).Draw(t, "records")}
		data := want.append(nil)
		if got, err := parseFrame(data); err != nil || !cmp.Equal(want, got, sameFrames) {
			t.Fatalf("got %+v: %v", got, err)
		}
		for n := range data {
			if _, err := parseFrame(data[:n]); err == nil {
				t.Fatalf("%d of %d bytes pass for a frame", n, len(data))
			}
		}
	})
}

func FuzzParseFrame(f *testing.F) {
	f.Add((&Frame{Header: Header{life: "a"}, Records: []Record{{Due: 5, Keys: []string{"k"}, Value: []byte("{}")}}}).append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := parseFrame(data)
		if err != nil {
			return
		}
		if again, err := parseFrame(frame.append(nil)); err != nil || !cmp.Equal(frame, again, sameFrames) {
			t.Errorf("%+v comes back as %+v: %v", frame, again, err)
		}
	})
}

func TestEveryFrameFitsAMessage(t *testing.T) {
	var records []Record
	for _, size := range []int{1, MaxRecord, 200_000, 200_000, MaxRecord, 0} {
		records = append(records, slices.Repeat([]Record{{Due: sdk.MaxTime, Time: sdk.MinTime, Value: bytes.Repeat([]byte("1"), size)}}, 1+100_000/(size+1))...)
	}
	count := 0
	for _, some := range split(records) {
		if count += len(some); len((&Frame{Records: some}).append(nil)) > 1<<20-1000 {
			t.Errorf("%d records are too large a frame", len(some))
		}
	}
	if count != len(records) {
		t.Errorf("the frames have %d of %d records", count, len(records))
	}
}
