package expr

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

var (
	typeBoolean   = row.Of(row.Boolean)
	typeInt       = row.Of(row.Int)
	typeBigInt    = row.Of(row.BigInt)
	typeDouble    = row.Of(row.Double)
	typeString    = row.Of(row.VarChar)
	typeBytes     = row.Of(row.VarBinary)
	typeDate      = row.Of(row.Date)
	typeTime      = row.Of(row.Time)
	typeTimestamp = row.Type{Kind: row.Timestamp, Precision: 3}
	typeInstant   = row.Type{Kind: row.TimestampLTZ, Precision: 3}
)

// A paramKind is the types that a parameter accepts.
type paramKind struct {
	name    string
	accepts func(row.Kind) bool
	// usual is the type that a bare NULL gets. With convert, every argument gets it.
	usual   row.Type
	convert bool
}

func is(kinds ...row.Kind) func(row.Kind) bool {
	return func(k row.Kind) bool { return slices.Contains(kinds, k) }
}

const symbolParam = 'k'

var paramKinds = map[rune]paramKind{
	'*':         {name: "any", accepts: func(row.Kind) bool { return true }},
	'b':         {name: "boolean", accepts: is(row.Boolean), usual: typeBoolean},
	'i':         {name: "integer", accepts: row.Kind.IsInteger, usual: typeInt},
	'n':         {name: "number", accepts: row.Kind.IsNumber, usual: typeInt},
	'f':         {name: "number", accepts: row.Kind.IsNumber, usual: typeDouble, convert: true},
	's':         {name: "string", accepts: row.Kind.IsString, usual: typeString},
	'x':         {name: "bytes", accepts: row.Kind.IsBytes, usual: typeBytes},
	'd':         {name: "date or timestamp", accepts: is(row.Date, row.Timestamp, row.TimestampLTZ), usual: typeTimestamp},
	't':         {name: "date, time or timestamp", accepts: is(row.Date, row.Time, row.Timestamp, row.TimestampLTZ), usual: typeTimestamp},
	'v':         {name: "interval", accepts: row.Kind.IsInterval, usual: row.Of(row.IntervalMillis)},
	'a':         {name: "array", accepts: is(row.Array), usual: row.ArrayOf(row.Of(row.Null))},
	'm':         {name: "map", accepts: is(row.Map, row.Multiset), usual: row.MapOf(row.Of(row.Null), row.Of(row.Null))},
	symbolParam: {name: "keyword", accepts: is()},
}

// fit returns the arguments, converted, if a form's params accept them.
func (env Env) fit(params string, args []*Expr) ([]*Expr, bool) {
	params, repeats := strings.CutSuffix(params, "+")
	required, optional, _ := strings.Cut(params, "|")
	letters := required + optional
	if len(args) < len(required) || len(args) > len(letters) && !repeats {
		return nil, false
	}
	fitted := slices.Clone(args)
	for i, arg := range args {
		letter := rune(letters[min(i, len(letters)-1)])
		switch p := paramKinds[letter]; {
		case arg.Op == OpSymbol:
			if letter != symbolParam && (letter != '*' || !strings.ContainsRune(letters, symbolParam)) {
				return nil, false
			}
		case arg.Type.Kind == row.Null && letter != symbolParam:
			fitted[i] = Literal(null, p.usual)
		case !p.accepts(arg.Type.Kind):
			return nil, false
		case p.convert:
			fitted[i] = env.widen(arg, p.usual)
		}
	}
	return fitted, true
}

func describeParams(params string) string {
	var text, closing string
	for _, letter := range params {
		switch letter {
		case '|':
			text, closing = text+"[", "]"
		case '+':
			text += ", ..."
		default:
			if text != "" && text != "[" {
				text += ", "
			}
			text += paramKinds[letter].name
		}
	}
	return "(" + text + closing + ")"
}
