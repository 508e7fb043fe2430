package syntax

// Query is [WITH ...] body [ORDER BY ...] [LIMIT n] [OFFSET n].
type Query struct {
	Pos
	With    []CommonTable
	Body    Body
	OrderBy []Order
	Limit   Expr // from LIMIT or FETCH: a number *Literal, a *Parameter, or nil
	Offset  Expr // likewise
}

// CommonTable is one entry of WITH.
type CommonTable struct {
	Name    Ident
	Columns []Ident // or nil
	Query   *Query
}

// Order is one key of ORDER BY.
type Order struct {
	Expr       Expr
	Descending bool
	// NullsFirst is as written or else, since NULL sorts lowest, !Descending.
	NullsFirst bool
}

// Body is one of *Select, *SetOperation, *Values and, for one in parentheses,
// *Query. TABLE t is parsed as SELECT * FROM t.
type Body interface {
	Node
	body()
}

// Select is one SELECT, without what [Query] holds.
type Select struct {
	Pos
	Distinct bool
	Items    []SelectItem
	From     Relation // or nil
	Where    Expr     // or nil
	// GroupBy is nil without the clause. Besides plain expressions (and calls of
	// TUMBLE, HOP and SESSION) it may hold *Grouping.
	GroupBy []Expr
	Having  Expr // or nil
	Qualify Expr // or nil
	// There is no WINDOW clause here: the parser puts each named window into the calls that use it.
}

// SelectItem is Expr [AS Alias]. Expr may be a *Star.
type SelectItem struct {
	Expr  Expr
	Alias Ident
}

// SetOperation is Left Op [ALL] Right. Its place is that of the operator.
type SetOperation struct {
	Pos
	Op          string // "UNION", "INTERSECT" or "EXCEPT"
	All         bool
	Left, Right Body
}

// Values is VALUES (...), (...). The rows are of equal length.
type Values struct {
	Pos
	Rows [][]Expr
}

// Relation is what FROM holds: one of *TableName, *Derived, *Join,
// *WindowTable and *Unnest.
type Relation interface {
	Node
	relation()
}

// Alias is [AS] Name [(Columns)]. Name.Name is empty if there is none.
type Alias struct {
	Name    Ident
	Columns []Ident
}

// TableName is a table, a view or an entry of WITH.
type TableName struct {
	Ident
	Options []Option // from a hint, /*+ OPTIONS(...) */
	AsOf    Expr     // FOR SYSTEM_TIME AS OF, or nil
	Alias   Alias
}

// Derived is a query in parentheses.
type Derived struct {
	Pos
	Query   *Query
	Lateral bool
	Alias   Alias
}

// JoinKind says which rows without a partner a join keeps.
type JoinKind int

// A comma and CROSS JOIN are an Inner join with no condition.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
)

// Join joins two relations. At most one of On, Using and Natural is set.
type Join struct {
	Pos
	Kind        JoinKind
	Left, Right Relation
	On          Expr
	Using       []Ident
	Natural     bool
}

// WindowTable is a call of a window table function, with or without TABLE(...)
// around it. Named arguments have been put in their places.
type WindowTable struct {
	Pos
	Function    string   // "TUMBLE", "HOP", "CUMULATE" or "SESSION"
	Input       Relation // a *TableName or a *Derived
	PartitionBy []Ident  // SESSION only
	Time        Ident    // DESCRIPTOR(Time)
	// Intervals are, with their number checked: size [, offset] for TUMBLE; slide,
	// size [, offset] for HOP; step, size [, offset] for CUMULATE; gap for SESSION.
	Intervals []Expr
	Alias     Alias
}

// Unnest is UNNEST(Expr) [WITH ORDINALITY]. Expr may refer to the relations on its left.
type Unnest struct {
	Pos
	Expr       Expr
	Ordinality bool
	Alias      Alias
}

func (*Select) body()       {}
func (*SetOperation) body() {}
func (*Values) body()       {}
func (*Query) body()        {}

func (*TableName) relation()   {}
func (*Derived) relation()     {}
func (*Join) relation()        {}
func (*WindowTable) relation() {}
func (*Unnest) relation()      {}
