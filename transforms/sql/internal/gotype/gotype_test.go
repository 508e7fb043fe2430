package gotype

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/internal/saved"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

type Base struct{ UserID int32 }

type everything struct {
	Base
	HTTPCode uint16
	Big      uint64
	Ratio    float32
	Name     string `sql:"Title"`
	Note     *string
	Raw      []byte
	At       time.Time
	Wait     time.Duration
	URLs     []*Base
	Seen     map[string][]bool
	Skipped  chan int `sql:"-"`
}

func TestStructsRoundTrip(t *testing.T) {
	s, err := For[everything]()
	if err != nil {
		t.Fatal(err)
	}
	want := everything{
		Base{7}, 404, math.MaxUint64, 1.5, "é", nil, []byte{0, 255}, time.Unix(-5, 123456789).UTC(), time.Minute,
		[]*Base{{1}, nil}, map[string][]bool{"b": {true}, "a": {}}, nil,
	}
	const asJSON = `{"user_id":7,"http_code":404,"big":18446744073709551615,"ratio":1.5,"Title":"é","note":null,"raw":"AP8=",` +
		`"at":"1969-12-31 23:59:55.123456789","wait":"PT1M","urls":[{"user_id":1},null],"seen":{"a":[],"b":[true]}}`
	if got := string(row.AppendJSON(nil, s.Columns(), s.Row(&want))); got != asJSON {
		t.Errorf("the row is %s", got)
	}
	read, err := Reader[everything](s.Columns())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := read(s.Row(&want)); err != nil || !cmp.Equal(got, want) {
		t.Error(err, cmp.Diff(want, got))
	}
}

func readOne[T any](name string, t row.Type, v row.Value) (out T, _ error) {
	read, err := Reader[T]([]row.Column{{Name: name, Type: t}})
	if err != nil {
		return out, err
	}
	return read(row.Row{v})
}

func TestReadingConverts(t *testing.T) {
	money, price := row.DecimalOf(10, 2), row.DecimalValue(750, 2)
	text, _ := readOne[string]("", money, price)
	number, _ := readOne[float64]("", money, price)
	day, _ := readOne[time.Time]("", row.Of(row.Date), row.IntValue(-1))
	base, _ := readOne[Base]("USERID", row.Of(row.TinyInt), row.IntValue(3))
	if text != "7.50" || number != 7.5 || day.Format(time.DateTime) != "1969-12-31 00:00:00" || base.UserID != 3 {
		t.Error(text, number, day, base)
	}
}

func failure[T any](_ T, err error) error { return err }

func TestWhatDoesNotFitIsNamed(t *testing.T) {
	type chain struct{ Next *chain }
	for want, err := range map[string]error{
		"column user_id: BIGINT does not fit int32": failure(readOne[Base]("user_id", row.Of(row.BigInt), row.IntValue(1))),
		"has no field for the column EXPR$0":        failure(readOne[Base]("EXPR$0", row.Of(row.Int), row.IntValue(1))),
		"no column http_code":                       failure(readOne[everything]("user_id", row.Of(row.Int), row.IntValue(1))),
		"column n: NULL does not fit int":           failure(readOne[int]("n", row.Of(row.Int), row.Value{})),
		"-1 does not fit uint64":                    failure(readOne[uint64]("n", row.Of(row.Int), row.IntValue(-1))),
		"256 does not fit uint8":                    failure(readOne[uint8]("n", row.Of(row.Int), row.IntValue(256))),
		"contains itself":                           failure(For[chain]()),
		"field Done":                                failure(For[struct{ Done chan int }]()),
		"hidden of":                                 failure(For[struct{ hidden int }]()),
		"both the column user_id":                   failure(For[struct{ UserID, UserId int }]()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error should say %q, and is %v", want, err)
		}
	}
}

func nameWithState[A any](t *testing.T) string {
	user, err := Aggregate("F", sdk.Combiner[int, A, int]{Add: func(*A, int) {}, Merge: func(*A, A) {}, Result: func(A) int { return 0 }})
	if err != nil {
		t.Fatal(err)
	}
	f, err := user.Bind(expr.Env{}, false, []*expr.Expr{expr.Int(1)})
	if err != nil {
		t.Fatal(err)
	}
	return saved.Function(f)
}

func TestAnAggregatesNameFollowsItsState(t *testing.T) {
	before, same, changed := nameWithState[Base](t), nameWithState[struct{ UserID int32 }](t), nameWithState[struct{ UserID, N int32 }](t)
	if before != same || before == changed {
		t.Error(before, same, changed)
	}
}
