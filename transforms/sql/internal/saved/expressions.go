package saved

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

var (
	infix = []string{"AND", "OR", "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "||", "IS DISTINCT FROM"}
	casts = map[string]string{expr.OpCast: "CAST", expr.OpTryCast: "TRY_CAST", expr.OpNarrow: "NARROW"}
	kinds = map[row.Kind]string{
		row.Null: "NULL", row.Boolean: "BOOLEAN", row.TinyInt: "TINYINT", row.SmallInt: "SMALLINT", row.Int: "INT", row.BigInt: "BIGINT",
		row.Decimal: "DECIMAL", row.Float: "FLOAT", row.Double: "DOUBLE", row.Char: "CHAR", row.VarChar: "VARCHAR", row.Binary: "BINARY",
		row.VarBinary: "VARBINARY", row.Date: "DATE", row.Time: "TIME", row.Timestamp: "TIMESTAMP", row.TimestampLTZ: "TIMESTAMP_LTZ",
		row.IntervalMonths: "INTERVAL YEAR TO MONTH", row.IntervalMillis: "INTERVAL DAY TO SECOND",
		row.Array: "ARRAY", row.Map: "MAP", row.Multiset: "MULTISET", row.Struct: "ROW",
	}
)

// expression encodes e. A function goes by its name in SQL, and a column that in lacks by its number, as in $0.
func expression(e *expr.Expr, in columns) string {
	var out strings.Builder
	in.write(&out, e)
	return out.String()
}

func (in columns) write(out *strings.Builder, e *expr.Expr) {
	opening, separator, closing := e.Op+"(", ", ", ")"
	switch {
	case e.IsColumn() && e.Index < len(in):
		opening, closing = in[e.Index], ""
	case e.IsColumn():
		opening, closing = "$"+decimal(e.Index), ""
	case e.IsLiteral():
		opening, closing = onlyIf(e.IsJSON(), "JSON(")+literal(e.Value, e.Type), onlyIf(e.IsJSON(), ")")
	case e.Op == expr.OpSymbol:
		opening, closing = e.Value.Text(), ""
	case e.Op == expr.OpField:
		opening, closing = "", "."+e.Args[0].Type.Fields[e.Index].Name
	case casts[e.Op] != "":
		opening, closing = casts[e.Op]+"(", " AS "+dataType(e.Type.WithNull(true))+")"
	case len(e.Args) > 1 && slices.Contains(infix, e.Op):
		opening, separator = "(", " "+e.Op+" "
	}
	out.WriteString(opening)
	for i, arg := range e.Args {
		out.WriteString(onlyIf(i > 0, separator))
		in.write(out, arg)
	}
	out.WriteString(closing)
}

// literal encodes a constant so that its type shows.
func literal(v row.Value, t row.Type) string {
	encoded := plain(v, t)
	switch k := t.Kind; {
	case v.IsNull() && k != row.Null:
	case k == row.Null || k == row.Boolean || k == row.Int:
		return encoded
	case k.IsString():
		return "'" + strings.ReplaceAll(encoded, "'", "''") + "'"
	case k.IsBytes():
		return "x'" + hex.EncodeToString([]byte(encoded)) + "'"
	case k == row.Date || k == row.Time || k == row.Timestamp:
		return kinds[k] + " '" + encoded + "'"
	case k.IsInterval():
		return "INTERVAL '" + encoded + "'" + strings.TrimPrefix(kinds[k], "INTERVAL")
	case k.IsNested():
		encoded = nested(v, t)
	}
	return "CAST(" + encoded + " AS " + dataType(t.WithNull(true)) + ")"
}

func dataType(t row.Type) string {
	name := kinds[t.Kind]
	switch k := t.Kind; {
	case k == row.VarChar && t.Precision == row.MaxLength:
		name = "STRING"
	case k == row.VarBinary && t.Precision == row.MaxLength:
		name = "BYTES"
	case k == row.Decimal:
		name += "(" + decimal(t.Precision) + ", " + decimal(t.Scale) + ")"
	case k.IsString() || k.IsBytes() || k.IsTimestamp() || k == row.Time:
		name += "(" + decimal(t.Precision) + ")"
	case k == row.Array:
		name += "<" + dataType(*t.Elem) + ">"
	case k == row.Multiset:
		name += "<" + dataType(*t.Key) + ">"
	case k == row.Map:
		name += "<" + dataType(*t.Key) + ", " + dataType(*t.Elem) + ">"
	case k == row.Struct:
		name += "<" + joined(t.Fields, func(f row.Column) string {
			return "`" + strings.ReplaceAll(f.Name, "`", "``") + "` " + dataType(f.Type)
		}) + ">"
	}
	return name + onlyIf(t.NotNull, " NOT NULL")
}
