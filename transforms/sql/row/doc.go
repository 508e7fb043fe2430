// Package row holds SQL's types and values. It is for code that learns a table's columns only at run time: a connector, or
// a program that runs its users' queries with Session.Prepare. Where the columns are known, sql.Query gives Go structs.
//
// A [Row] is a slice of values, one for each [Column]. A [Value] does not know its [Type], so take the column's [Kind] and
// use the functions that go with it. The zero Value is NULL, which every method reads as a zero, so ask [Value.IsNull] first.
//
//	BOOLEAN                          BoolValue      Bool
//	TINYINT to BIGINT                IntValue       Int
//	DECIMAL                          DecimalValue   Unscaled and Scale
//	FLOAT, DOUBLE                    FloatValue     Float
//	strings and bytes                TextValue      Text
//	TIMESTAMP, TIMESTAMP_LTZ         TimeValue      Time
//	DATE, TIME, intervals            IntValue       Int, in the unit that the Kind names
//	ARRAY, ROW                       ListValue      Items, All and Item
//	MAP, MULTISET                    MapValue       Entries
//
// Nothing checks that a value fits its column, so the maker of a row must keep to the type's range, length and scale.
// [Type.Parse] reads a value of any scalar type from text, and [Type.Format] and [AppendJSON] write values of all types.
//
// A row must not be changed once it has been emitted. It may share memory with its neighbours, so [Row.Clone] one that is kept
// for long. Rows and values need no coder of their own to be elements or state. A Row cannot be a map's key, but its [Key] can.
package row
