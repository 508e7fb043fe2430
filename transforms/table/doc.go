// Package table has dynamic tables: relations that change as a stream goes on, and queries over them whose
// results are kept up to date.
//
// Time is cut into ticks, one batch interval long. At the end of every tick, each table is exactly what the
// batch query gives over the rows due by then. So no output shows a state that the input never had, and a
// late row is not lost: it enters when it is due. Bounded input is one tick, before all others.
//
// Functions given to this package must be pure, since deleting a row calls them again. Rows are equal when
// they would be as keys, and operators that keep state emit them in that canonical form: times in UTC, and
// empty slices and maps nil.
//
// A table is a stream of changes, each a row with a weight that adds copies of it or takes them away. An operator with state
// waits for the end of a tick, applies all of a key's changes at once, and emits the difference that they make to its result.
//
// Every function that has options takes sdk.Named among them.
package table
