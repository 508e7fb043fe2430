package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// Flink's answers for the functions are checked in package oracle.

var (
	price, name, at = Column(0, typeBigInt), Column(1, typeString), Column(2, typeTimestamp)
	bid             = row.Row{row.IntValue(123_456), row.TextValue("Google"), row.TimeValue(time.Unix(1.7e9, 5e6), 3)}
)

func must[T any](e T, err error) T {
	if err != nil {
		panic(err)
	}
	return e
}

func apply(name string, args ...*Expr) *Expr { return must(Env{}.Call(name, args...)) }

// everyday holds expressions that should not allocate.
func everyday() map[string]*Expr {
	return map[string]*Expr{
		"filter":  And(apply("=", apply("MOD", price, Int(123)), Int(87)), apply("IN", name, String("Apple"), String("Google"))),
		"decimal": apply("/", apply("*", must(Number("0.908")), price), Int(7)),
		"like":    apply("LIKE", apply("SUBSTRING", name, Int(2)), String("%og%")),
		"time":    apply("HOUR", apply("+", at, Interval(false, 1000))),
		"case":    apply("CASE", apply("<", price, Int(10_000)), Int(0), apply("COALESCE", price, Int(1))),
	}
}

func TestEverydayExpressionsDoNotAllocate(t *testing.T) {
	for label, e := range everyday() {
		eval := e.Compile()
		if n := testing.AllocsPerRun(10, func() { _, _ = eval(bid) }); n > 0 {
			t.Errorf("%s allocates %v times", label, n)
		}
	}
}

func TestSubstitutionFoldsAndKeepsNullabilitySound(t *testing.T) {
	notNull := Column(1, typeBigInt.WithNull(false))
	sum := apply("+", notNull, Int(1))
	e := And(apply(">", price, Int(5)), apply("<", sum, Column(3, typeInt)))
	if got := Columns(e); !slices.Equal(got, []int{0, 1, 3}) {
		t.Errorf("%v reads %v", e, got)
	}
	if got := e.Substitute([]*Expr{Int(6), Int(2), nil, Column(0, typeInt)}).String(); got != "(CAST(3 AS BIGINT) < $0)" {
		t.Errorf("%v becomes %s", e, got)
	}
	if !sum.Type.NotNull || sum.Substitute([]*Expr{nil, price}).Type.NotNull {
		t.Error("a sum should be nullable exactly when a term is")
	}
	if random := apply("<", apply("RAND"), Int(2)); random.Deterministic() || random.IsLiteral() || apply("/", Int(1), Int(0)).IsLiteral() {
		t.Error("what is random or fails should not be folded")
	}
}

func TestDoublingIsRefused(t *testing.T) {
	e, err := Column(0, typeBoolean), error(nil)
	for depth := 0; depth < 100 && err == nil; depth++ {
		e, err = Env{}.Call("BETWEEN", e, Bool(false), Bool(true))
	}
	if err == nil || !strings.Contains(err.Error(), "parts") {
		t.Errorf("the error is %v", err)
	}
}

func TestDoublingATypeIsRefused(t *testing.T) {
	e, err := price, error(nil)
	for depth := 0; depth < 40 && err == nil; depth++ {
		e, err = Env{}.Call("ROW", Column(0, e.Type), Column(0, e.Type))
	}
	if err == nil || !strings.Contains(err.Error(), "type of this ROW") {
		t.Errorf("the error is %v", err)
	}
}

func TestHugeStringsAreRefused(t *testing.T) {
	many := String(strings.Repeat("a", 1<<15))
	for i, e := range []*Expr{
		must(Env{}.Cast(name, row.Type{Kind: row.Char, Precision: row.MaxLength})),
		must(Env{}.Cast(name, row.Type{Kind: row.Binary, Precision: row.MaxLength})),
		apply("REPLACE", many, String("a"), many),
		apply("REGEXP_REPLACE", many, String("a"), many),
		apply("CONCAT", name, apply("REPEAT", many, Int(1<<13))),
		apply("CONCAT_WS", slices.Repeat([]*Expr{many}, 1<<13)...),
	} {
		if _, err := e.Compile()(bid); !errors.Is(err, errTooLong) {
			t.Errorf("the error of case %d is %v", i, err)
		}
	}
}

func TestAssignLosesNoDigits(t *testing.T) {
	for number, want := range map[string]string{
		"-2147483648":          "-2147483648",
		"5000000000":           "5000000000 does not fit in INT",
		"18446744073709551617": "18446744073709551617 does not fit in INT",
		"7.":                   "7",
		"2.9":                  "without a CAST",
		"2.9e0":                "without a CAST",
	} {
		n := must(Number(number))
		for e, to := range map[*Expr]row.Type{n: typeInt, apply("ARRAY", n): row.ArrayOf(typeInt), apply("MAP", Int(1), n): row.MapOf(typeInt, typeInt)} {
			var v row.Value
			assigned, err := Env{}.Assign(e, to)
			if err == nil {
				v, err = assigned.Compile()(nil)
			}
			if got := fmt.Sprint(to.Format(v), err); !strings.Contains(got, want) {
				t.Errorf("%v as %v gives %s, want %s", e, to, got, want)
			}
		}
	}
}

// No call that binds may panic, whatever its values, nor break the promise of its type.
func TestEveryFunctionSurvivesOddArguments(t *testing.T) {
	const least, most = -1 << 63, 1<<63 - 1
	wide := must(Number("-9999999999999999999999999999999999.9999"))
	odd := []*Expr{
		Null(), Literal(null, typeString), Bool(true), Int(0), Int(-1), Int(least), Int(most), wide, must(Number("0.5")), must(Number("1e308")),
		String(""), String("é%'$.["), String("$"), Bytes("\xff"), must(DateTime(row.Date, "0000-01-01")), must(DateTime(row.Time, "23:59:59")),
		Literal(row.IntValue(most), typeInstant), Interval(true, most), Interval(false, least), Symbol("WEEK"), Symbol("NULL"),
		apply("ARRAY", Null()), apply("ARRAY", Int(1), Int(2)), apply("MAP", Int(1), Null()), apply("ROW", Int(1), Null()),
	}
	for _, function := range Names() {
		var try func(args []*Expr)
		try = func(args []*Expr) {
			if !slices.ContainsFunc(functions[function], func(f form) bool { return fitsPrefix(f.params, args) }) {
				return
			}
			columns, values := slices.Clone(args), make(row.Row, len(args))
			for i, arg := range args {
				if arg.IsLiteral() {
					columns[i], values[i] = Column(i, arg.Type), arg.Value
				}
			}
			for _, given := range [][]*Expr{args, columns} {
				if e, err := (Env{}).Call(function, given...); err == nil {
					if v, err := e.Compile()(values); err == nil && e.Type.NotNull && v.IsNull() {
						t.Errorf("%s%v is NULL, and a %v", function, args, e.Type)
					}
				}
			}
			for i := 0; i < len(odd) && len(args) < 3; i++ {
				try(append(args[:len(args):len(args)], odd[i]))
			}
		}
		try(nil)
	}
}

func fitsPrefix(params string, args []*Expr) bool {
	_, fits := Env{}.fit("|"+strings.Replace(params, "|", "", 1), args)
	return fits
}

func BenchmarkEval(b *testing.B) {
	exprs := everyday()
	exprs["format"] = apply("DATE_FORMAT", at, String("yyyy-MM-dd"))
	for label, e := range exprs {
		b.Run(label, func(b *testing.B) {
			for eval := e.Compile(); b.Loop(); {
				_, _ = eval(bid)
			}
		})
	}
}
