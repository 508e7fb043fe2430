// Package syntax parses Flink's dialect of SQL into a tree. It knows nothing
// of tables, types or functions beyond how they are spelt.
//
// Every node is a pointer to a struct that embeds a [Pos]; [Ident] and the
// small parts of a node are values. Names keep their case, as in Flink, except
// those of functions, types and time units, which are in upper case.
package syntax

// Ident is a name, without its backticks. An absent name has an empty Name.
type Ident struct {
	Pos
	Name string
}

// Statement is one of *CreateTable, *CreateView, *Drop, *Insert,
// *StatementSet, *Set, *Reset, *Explain, *Show, *Describe and *Query.
//
// A table's name is one Ident: the parser takes off Flink's default catalog
// and database, and refuses others.
type Statement interface {
	Node
	statement()
}

// CreateTable is CREATE [TEMPORARY] TABLE.
type CreateTable struct {
	Pos
	Name        Ident
	IfNotExists bool
	Columns     []ColumnDef
	PrimaryKey  []Ident    // whether written on a column or on the table
	Watermark   *Watermark // or nil
	PartitionBy []Ident    // or nil
	Options     []Option   // WITH (...)
	Like        *Like      // or nil
	As          *Query     // CREATE TABLE ... AS query, or nil
}

// ColumnDef is a physical, a computed or a metadata column.
type ColumnDef struct {
	Name     Ident
	Type     *Type  // nil for a computed column
	Computed Expr   // name AS expr, or nil
	Metadata string // the key of a METADATA column (its name, without FROM), or empty
	Virtual  bool   // METADATA ... VIRTUAL
}

// Watermark is WATERMARK FOR Column AS Expr.
type Watermark struct {
	Pos
	Column Ident
	Expr   Expr
}

// Like is LIKE Table (INCLUDING | EXCLUDING | OVERWRITING part ...).
type Like struct {
	Table Ident
	// Excluding holds what is not copied, of "CONSTRAINTS", "GENERATED",
	// "METADATA", "OPTIONS", "PARTITIONS" and "WATERMARKS"; ALL is spelt out.
	Excluding map[string]bool
}

// Option is 'key' = 'value'. Its place is that of the key.
type Option struct {
	Pos
	Key, Value string
}

// CreateView is CREATE [TEMPORARY] VIEW.
type CreateView struct {
	Pos
	Name        Ident
	IfNotExists bool
	Columns     []Ident // or nil
	Query       *Query
}

// Drop is DROP [TEMPORARY] TABLE or VIEW.
type Drop struct {
	Pos
	View     bool
	Name     Ident
	IfExists bool
}

// Insert is INSERT INTO.
type Insert struct {
	Pos
	Table     Ident
	Options   []Option         // from a hint, /*+ OPTIONS(...) */
	Partition []PartitionValue // PARTITION (...), or nil
	Columns   []Ident          // or nil
	Query     *Query
}

// PartitionValue is Column [= Value].
type PartitionValue struct {
	Column Ident
	Value  Expr // or nil, if the query gives it
}

// StatementSet is EXECUTE STATEMENT SET BEGIN ... END, or BEGIN STATEMENT SET; ... END.
type StatementSet struct {
	Pos
	Inserts []*Insert
}

// Set is SET 'key' = 'value'.
type Set struct{ Option }

// Reset is RESET 'key', or RESET alone, with an empty Key.
type Reset struct {
	Pos
	Key string
}

// Explain is EXPLAIN [PLAN FOR] of a *Query, an *Insert or a *StatementSet.
type Explain struct {
	Pos
	Statement Statement
}

// Show is SHOW TABLES or SHOW VIEWS.
type Show struct {
	Pos
	Views bool
}

// Describe is DESCRIBE or DESC.
type Describe struct {
	Pos
	Name Ident
}

// Type is a type as written, with synonyms resolved. Name is one of BOOLEAN,
// TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, CHAR, VARCHAR, STRING,
// BINARY, VARBINARY, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ, ARRAY,
// MULTISET, MAP and ROW.
type Type struct {
	Pos
	Name    string
	Params  []int   // length, or precision and scale: as many as were written
	Elems   []*Type // the element of an ARRAY or MULTISET; key and value of a MAP; the fields of a ROW
	Fields  []Ident // the names of a ROW's fields
	NotNull bool
}

func (*CreateTable) statement()  {}
func (*CreateView) statement()   {}
func (*Drop) statement()         {}
func (*Insert) statement()       {}
func (*StatementSet) statement() {}
func (*Set) statement()          {}
func (*Reset) statement()        {}
func (*Explain) statement()      {}
func (*Show) statement()         {}
func (*Describe) statement()     {}
func (*Query) statement()        {}
