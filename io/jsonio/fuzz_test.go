package jsonio

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/rawjson"
	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/internal/format/jsontext"
)

type Embedded struct{ E, S, Tie uint16 }

type Pointed struct {
	Deep, Tie string
	Tagged    bool `json:"E"`
}

type sample struct {
	Embedded
	*Pointed
	Addr   *netip.Addr
	Hosts  map[netip.Addr][]uint8
	Number json.Number
	Twice  string `json:",string"`
	Hidden int    `json:"-"`
	S      string
	I      int8
	L      int64 `json:"long"`
	Q      int   `json:",string"`
	F      float32
	B      bool
	P      *sample
	Times  []time.Time
	Pair   [2]int
	Bytes  []byte
	Counts map[int]string
	Any    any
	Raw    json.RawMessage
}

// hasOddKeys reports whether an object has a key twice, or one with other characters than ASCII letters and digits.
func hasOddKeys(value rawjson.Value) bool {
	seen := map[string]bool{}
	for key, inner := range value.Members() {
		key = strings.ToLower(key)
		if seen[key] || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789") != "" || inner != "" && inner[0] == '{' && hasOddKeys(inner) {
			return true
		}
		seen[key] = true
	}
	return false
}

func FuzzDecode(f *testing.F) {
	for _, text := range []string{
		`{"s":"a\u00e9\ud83d\ude00\n","I":-128,"long":9007199254740993,"Q":"12","F":1.5e3,"B":true,"E":true,"Tie":1,"Deep":"d"}`,
		`{"Addr":"::1","Hosts":{"127.0.0.1":[1,2]},"Number":1e3,"Twice":"\"a\"","Hidden":1,"Any":{"a":["b",false]},"Times":[],"Raw":null}`,
		`{"P":{"P":null,"I":1.0},"Times":["2024-01-02T03:04:05+01:00"],"Pair":[1,2,3],"Bytes":"YQ=="}`,
		`{"Counts":{"1":"a"},"Any":[{"a":null},1],"Raw": [1, 2],"skipped":{"a":["\\",-0.1e1,true]}} `,
		"{\"S\":\"\xff\\ud800\"}", `{"I":128}`, `{"I":01}`, `{"x":[1,]}`, `{"x":"\q"}`, "{}\x00", `{"Times":["2024-01-02"]}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scratch := bytes.Clone(data)
		got, err := Decode[sample](scratch)
		clear(scratch)
		var want sample
		wantErr := json.Unmarshal(data, &want)
		if _, syntax := rawjson.Check(string(data)); syntax != nil && err == nil {
			t.Fatalf("%q is taken, though %v", data, syntax)
		}
		// Decode takes more spellings of values and keys, and refuses what would give zeros or U+FFFD.
		if wantErr != nil || !utf8.Valid(data) || hasOddKeys(rawjson.Value(bytes.TrimSpace(data))) || strings.Contains(fmt.Sprint(err), "no key of the object") {
			return
		}
		if err != nil || !reflect.DeepEqual(want, got) {
			t.Fatalf("%q gives %+v, %v, want %+v", data, got, err, want)
		}
	})
}

// frame cuts text into records, a few bytes at a time.
func frame(f files.Framer, text []byte, step int) (records []files.Record) {
	start := 0
	for at := 0; at < len(text); {
		end := min(at+step, len(text))
		if n := f.End(text[at:end]); n >= 0 {
			end = at + n
			records, start = append(records, files.Record{Text: text[start:end]}), end
		}
		at = end
	}
	return append(records, files.Record{Text: text[start:], Last: true})
}

func FuzzFramers(f *testing.F) {
	for _, text := range []string{`[1, "a,]\"\\", {"b":[{},[]]} ,null] `, "[]", "[[1],", "[1]x", `[}"`} {
		f.Add([]byte(text), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text []byte, step uint8) {
		elements := func() files.Framer { return jsontext.NewParser([]byte("["), jsontext.Other, nil).Framer }
		records := frame(elements(), text, int(step)+1)
		filetest.Same(t, fmt.Sprint(frame(elements(), text, len(text))), fmt.Sprint(records))
		parser, _ := newFormat(reflect.TypeFor[json.RawMessage]()).NewParser(&files.Origin{}, []byte("["))
		batch := files.NewBatch(reflect.TypeFor[json.RawMessage](), slices.Clone(records)...)
		parser.Parse(batch)
		var want []json.RawMessage
		if json.Unmarshal(text, &want) != nil || want == nil {
			return
		}
		filetest.Same(t, -1, slices.IndexFunc(batch.Records, func(r files.Record) bool { return r.Fault != nil }))
		filetest.Same(t, want, files.Values[json.RawMessage](batch))
		values := jsontext.NewParser([]byte("["), jsontext.Lists, nil).Framer
		array := bytes.TrimSpace(text)
		filetest.Same(t, fmt.Sprint([]files.Record{{Text: array}, {Text: array}, {Last: true}}), fmt.Sprint(frame(values, bytes.Repeat(array, 2), int(step)+1)))
	})
}

func TestDeepNestingIsAnErrorAndNoCrash(t *testing.T) {
	for _, key := range []string{"Any", "skipped"} {
		_, err := Decode[sample]([]byte(`{"` + key + `":` + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + "}"))
		filetest.Says(t, err, "max depth")
	}
}

func BenchmarkDecode(b *testing.B) {
	type review struct {
		Page  string    `json:"page"`
		User  int64     `json:"user"`
		Price float64   `json:"price"`
		Paid  bool      `json:"paid"`
		Tags  []string  `json:"tags"`
		At    time.Time `json:"at"`
	}
	standard := func(data []byte) (v review, err error) { return v, json.Unmarshal(data, &v) }
	for _, c := range []struct {
		name, at string
		decode   func([]byte) (review, error)
	}{{"standard", "2024-01-02T03:04:05Z", standard}, {"Decode", "2024-01-02T03:04:05Z", Decode[review]}, {"DecodeWithSpace", "2024-01-02 03:04:05", Decode[review]}} {
		data := []byte(`{"page":"/products/12345/reviews","user":9007199254740993,"price":19.99,"paid":true,"tags":["a","b"],"at":"` + c.at + `"}`)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := c.decode(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
