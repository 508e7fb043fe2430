package row

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds, each with the method of [Value] that reads it. Numbers are in order of width.
const (
	Null           Kind = iota // the type of a bare NULL
	Boolean                    // Bool
	TinyInt                    // Int
	SmallInt                   // Int
	Int                        // Int
	BigInt                     // Int
	Decimal                    // Unscaled or BigUnscaled; a value has the scale of its type
	Float                      // Float, rounded to 32 bits
	Double                     // Float
	Char                       // Text
	VarChar                    // Text; STRING is a VARCHAR of MaxLength
	Binary                     // Text
	VarBinary                  // Text; BYTES is a VARBINARY of MaxLength
	Date                       // Int: days since 1970
	Time                       // Int: milliseconds since midnight
	Timestamp                  // Time, or Int: milliseconds since 1970 on a clock with no zone
	TimestampLTZ               // Time, or Int: milliseconds since 1970 in UTC
	IntervalMonths             // Int
	IntervalMillis             // Int
	Array                      // Items
	Map                        // Entries
	Multiset                   // Entries: each element with its count
	Struct                     // Items: the fields of a ROW
)

var kindNames = [...]string{
	"NULL", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "DECIMAL", "FLOAT", "DOUBLE", "CHAR", "VARCHAR", "BINARY", "VARBINARY",
	"DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "INTERVAL YEAR TO MONTH", "INTERVAL DAY TO SECOND", "ARRAY", "MAP", "MULTISET", "ROW",
}

// String returns the name of the kind in SQL.
func (k Kind) String() string { return kindNames[k] }

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the name of a kind.
func (k *Kind) UnmarshalText(name []byte) error {
	at := slices.Index(kindNames[:], string(name))
	if at < 0 {
		return fmt.Errorf("%.40q is no kind of SQL type", name)
	}
	*k = Kind(at)
	return nil
}

// IsInteger reports whether k is one of TINYINT to BIGINT.
func (k Kind) IsInteger() bool { return TinyInt <= k && k <= BigInt }

// IsFloat reports whether k is FLOAT or DOUBLE.
func (k Kind) IsFloat() bool { return k == Float || k == Double }

// IsNumber reports whether k is an integer, a decimal or a float.
func (k Kind) IsNumber() bool { return TinyInt <= k && k <= Double }

// IsString reports whether k is CHAR or VARCHAR.
func (k Kind) IsString() bool { return k == Char || k == VarChar }

// IsBytes reports whether k is BINARY or VARBINARY.
func (k Kind) IsBytes() bool { return k == Binary || k == VarBinary }

// IsTimestamp reports whether k is TIMESTAMP or TIMESTAMP_LTZ.
func (k Kind) IsTimestamp() bool { return k == Timestamp || k == TimestampLTZ }

// IsInterval reports whether k is either kind of interval.
func (k Kind) IsInterval() bool { return k == IntervalMonths || k == IntervalMillis }

// IsNested reports whether values of kind k hold other values.
func (k Kind) IsNested() bool { return k >= Array }

// Bits returns the width of an integer kind.
func (k Kind) Bits() int { return 8 << (k - TinyInt) }

// The greatest length of a string, precision of a decimal, and number of digits in a fraction of a second.
const (
	MaxLength    = 1<<31 - 1
	MaxPrecision = 38
	MaxFraction  = 9
)

// Type is a SQL type. Types share their parts, which must not be changed.
type Type struct {
	Kind    Kind
	NotNull bool `json:",omitzero"`
	// Precision is a decimal's digits, a time's digits after the second, or a string's greatest length.
	Precision int `json:",omitzero"`
	Scale     int `json:",omitzero"`
	// Key is the type of a map's keys and a multiset's elements. Elem is that of an array's
	// elements, a map's values and a multiset's counts.
	Key, Elem *Type    `json:",omitzero"`
	Fields    []Column `json:",omitzero"`
}

// Column is a column of a table or a field of a ROW.
type Column struct {
	Name string
	Type Type
}

// Of returns the nullable type of a scalar kind: VarChar gives STRING and VarBinary BYTES, and the others
// have Flink's defaults, which are DECIMAL(10, 0), CHAR(1), BINARY(1), TIME(0) and TIMESTAMP(6).
func Of(k Kind) Type {
	t := Type{Kind: k}
	switch k {
	case Decimal:
		t.Precision = 10
	case Char, Binary:
		t.Precision = 1
	case VarChar, VarBinary:
		t.Precision = MaxLength
	case Timestamp, TimestampLTZ:
		t.Precision = 6
	}
	return t
}

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns ARRAY<elem>.
func ArrayOf(elem Type) Type { return Type{Kind: Array, Elem: &elem} }

// MapOf returns MAP<key, value>.
func MapOf(key, value Type) Type { return Type{Kind: Map, Key: &key, Elem: &value} }

// MultisetOf returns MULTISET<elem>.
func MultisetOf(elem Type) Type {
	return Type{Kind: Multiset, Key: &elem, Elem: &Type{Kind: Int, NotNull: true}}
}

// StructOf returns ROW<fields>.
func StructOf(fields ...Column) Type { return Type{Kind: Struct, Fields: fields} }

// WithNull returns t, nullable or not.
func (t Type) WithNull(nullable bool) Type {
	t.NotNull = !nullable
	return t
}

// Check returns an error if the precision, scale or length of t is out of range. It does not look at t's parts.
func (t Type) Check() error {
	least, most, what := 0, MaxFraction, "precision"
	switch {
	case t.Kind == Decimal:
		least, most = 1, MaxPrecision
	case t.Kind.IsString() || t.Kind.IsBytes():
		least, most, what = 1, MaxLength, "length"
	}
	if t.Precision < least || t.Precision > most {
		return fmt.Errorf("the %s of a %v must be from %d to %d, not %d", what, t.Kind, least, most, t.Precision)
	}
	if t.Scale < 0 || t.Scale > t.Precision {
		return fmt.Errorf("the scale of a %v must be from 0 to its precision, %d, not %d", t.Kind, t.Precision, t.Scale)
	}
	return nil
}

// Same reports whether t and u are alike but for nullability and the names of fields, so that a
// value of one is a value of the other.
func (t Type) Same(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		(t.Key == nil || t.Key.Same(*u.Key)) && (t.Elem == nil || t.Elem.Same(*u.Elem)) &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Column) bool { return a.Type.Same(b.Type) })
}

// String returns t as Flink writes it.
func (t Type) String() string {
	name := t.Kind.String()
	switch k := t.Kind; {
	case k == VarChar && t.Precision == MaxLength:
		name = "STRING"
	case k == VarBinary && t.Precision == MaxLength:
		name = "BYTES"
	case k == Decimal:
		name = fmt.Sprintf("%s(%d, %d)", name, t.Precision, t.Scale)
	case k.IsString() || k.IsBytes() || k.IsTimestamp() || k == Time:
		name = fmt.Sprintf("%s(%d)", name, t.Precision)
	case k == Array:
		name = fmt.Sprintf("%s<%v>", name, t.Elem)
	case k == Multiset:
		name = fmt.Sprintf("%s<%v>", name, t.Key)
	case k == Map:
		name = fmt.Sprintf("%s<%v, %v>", name, t.Key, t.Elem)
	case k == Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = fmt.Sprintf("`%s` %v", strings.ReplaceAll(f.Name, "`", "``"), f.Type)
		}
		name += "<" + strings.Join(fields, ", ") + ">"
	}
	if t.NotNull {
		name += " NOT NULL"
	}
	return name
}
