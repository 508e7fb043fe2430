package lettertext_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/engine/codec"
	"github.com/penstock-go/penstock/internal/engine/lettertext"
	"github.com/penstock-go/penstock/internal/engine/mem"
	_ "github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/sdk/coder"
)

type sealed struct{ text string }

type order struct {
	ID     string
	Coupon *string
	Raw    []byte
	Props  json.RawMessage
	Price  float64
	Counts map[struct{ X, Y int }]int `json:",omitempty"`
	Hidden int                        `json:"-"`
	Sealed sealed
	At     time.Time
}

var sealing = coder.Using("sealed",
	func(dst []byte, s sealed) ([]byte, error) { return append(dst, s.text...), nil },
	func(data []byte) (sealed, error) { return sealed{string(data)}, nil })

// roundTrip checks that v comes back from its text, and returns that.
func roundTrip[T any](t rapid.TB, v T) string {
	t.Helper()
	c, err := coder.For[T](sealing)
	if err != nil {
		t.Fatal(err)
	}
	text, err := lettertext.Format(asType(c), mem.Pointer(&v))
	if err != nil || !utf8.ValidString(text) {
		t.Fatalf("%+v gives %q, %v", v, text, err)
	}
	var back T
	if err := lettertext.Parse(asType(c), text, mem.Pointer(&back)); err != nil || !c.Equal(&v, &back) {
		t.Fatalf("%+v comes back from %s as %+v, %v", v, text, back, err)
	}
	return text
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func TestEveryElementComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := pick(t, "", "a <b>", "\xff", `{"$encoded":1}`)
		v := order{
			ID: text, Coupon: pick(t, nil, &text), Raw: []byte(text), Props: pick(t, nil, json.RawMessage(`{"k": 1}`), json.RawMessage("{")),
			Price: pick(t, 1.5, math.NaN(), math.Inf(-1)), Counts: pick(t, nil, map[struct{ X, Y int }]int{{1, 2}: 3}),
			Hidden: pick(t, 0, 1), Sealed: sealed{pick(t, "", "x")}, At: pick(t, time.Time{}, time.Unix(1<<40, 5)),
		}
		for _, text := range []string{roundTrip(t, v), roundTrip(t, v.Price), roundTrip(t, map[string]int{pick(t, "$encoded", text): 1})} {
			if !json.Valid([]byte(text)) {
				t.Fatalf("%s is not JSON", text)
			}
		}
		roundTrip(t, text)
	})
}

func TestOrdinaryElementsArePlainJSON(t *testing.T) {
	v := order{ID: "a<b", Coupon: new("SAVE10"), Raw: []byte("hi"), Props: json.RawMessage(`{"k":1}`)}
	const want = `{"ID":"a<b","Coupon":"SAVE10","Raw":"aGk=","Props":{"k":1},"Price":0,"Sealed":{},"At":"0001-01-01T00:00:00Z"}`
	if got := roundTrip(t, v); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	v.Hidden = 1
	var back order
	if err := json.Unmarshal([]byte(roundTrip(t, v)), &back); err != nil || back.ID != v.ID {
		t.Errorf("beside its encoding, JSON has %+v, %v", back, err)
	}
}

func TestARenamedFieldIsNotLostInSilence(t *testing.T) {
	type before struct{ Total int }
	type after struct {
		Amount int `penstock:"was=Total"`
	}
	c, err := coder.For[after]()
	if err != nil {
		t.Fatal(err)
	}
	for text, cause := range map[string]string{roundTrip(t, before{7}): `"Total"`, `{"Amount":7} {"Amount":8}`: "follows"} {
		var back after
		if err := lettertext.Parse(asType(c), text, mem.Pointer(&back)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %+v and %v, want an error with %s", text, back, err, cause)
		}
	}
}

func asType[T any](c *coder.Coder[T]) *codec.Type { return (*codec.Type)(c) }
