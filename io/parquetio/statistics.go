package parquetio

import (
	"math"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-go/penstock/io/internal/files"
	"github.com/penstock-go/penstock/transforms/sql/connector"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// statistics reads what a footer says of a flat column, as values of its declared type. Each conversion keeps the order
// of values, so a bound stays a bound.
type statistics struct {
	footer *format.FileMetaData
	leaf   *node
	set    setter
	// ordered says that the file names the order of min_value and max_value, without which they mean nothing.
	ordered bool
}

// statisticsOf returns nil unless the file has the column, and it is flat and fits.
func (c *contents) statisticsOf(column row.Column) *statistics {
	n, err := c.root.child(column.Name)
	if err != nil {
		return nil
	}
	s := &statistics{footer: c.footer, leaf: n, set: converterOf(n, column.Type)}
	if s.set == nil {
		return nil
	}
	if orders := c.footer.ColumnOrders; len(orders) == len(c.root.leaves) {
		switch orders[n.column].Value.(type) {
		case *format.TypeDefinedOrder:
			s.ordered = true
		case *format.IEEE754TotalOrder:
			s.ordered = n.Class == floats
		}
	}
	return s
}

func (s *statistics) chunk(group int) *format.ColumnMetaData {
	return &s.footer.RowGroups[group].Columns[s.leaf.column].MetaData
}

// bounds returns two values between which all those of a row group lie, but for NULL and NaN. It returns NULLs if it knows none.
func (s *statistics) bounds(group int) (least, most row.Value) {
	n, stated, writer := s.leaf, &s.chunk(group).Statistics, s.footer.CreatedBy
	low, high := stated.MinValue, stated.MaxValue
	switch {
	case n.Kind == parquet.Int96, n.Class == dates && n.Kind != parquet.Int32:
		return least, most
	// A decimal of varying length may have been cut short, and Arrow before version 4 compared each byte of one with a sign.
	case n.Class == decimals && n.hasBytes() && (n.Kind == parquet.ByteArray || strings.HasPrefix(writer, "parquet-cpp version")):
		return least, most
	// A NaN can make parquet-go overlook other values, and it does not count them.
	case n.Class == floats && strings.Contains(writer, "parquet-go") && !s.lacksNaN(group):
		return least, most
	case s.ordered && len(high) > 0:
	case n.hasBytes() || n.Class == unsigned:
		return least, most
	default:
		// The deprecated fields are in the order of signed numbers.
		low, high = stated.Min, stated.Max
	}
	least, most = s.bound(low), s.bound(high)
	if least.IsNull() || most.IsNull() || row.Compare(least, most) > 0 {
		return row.Value{}, row.Value{}
	}
	return least, most
}

// bound returns NULL for one that is missing, malformed or NaN, or does not fit the column.
func (s *statistics) bound(plain []byte) (bound row.Value) {
	n := s.leaf
	size := map[parquet.Kind]int{parquet.Boolean: 1, parquet.Int32: 4, parquet.Float: 4, parquet.Int64: 8, parquet.Double: 8}[n.Kind]
	switch {
	case n.Class == uuids:
		size = 16
	case n.is(texts, blobs):
		size = len(plain)
	case n.hasBytes():
		size = n.Size
	}
	if len(plain) != size || !littleEndian || n.Class == uuids && n.Size != size || s.set(unsafe.Pointer(&bound), plain) != nil {
		return row.Value{}
	}
	if n.Class == clocks {
		if x, _ := n.integer(plain); x < 0 || x > int64(secondsPerDay*time.Second/n.Unit) {
			return row.Value{}
		}
	}
	if n.Class == floats && math.IsNaN(bound.Float()) {
		return row.Value{}
	}
	return bound
}

func (s *statistics) lacksNaN(group int) bool {
	count := s.chunk(group).Statistics.NaNCount
	return s.leaf.Class != floats || count.Valid && count.V == 0
}

// groupFilter is a filter with the statistics of its column.
type groupFilter struct {
	*statistics
	connector.Filter
}

// excludes reports that no row of a group can meet the filter.
func (f groupFilter) excludes(group int) bool {
	if chunk := f.chunk(group); f.leaf.Optional && chunk.Statistics.NullCount == chunk.NumValues {
		return true
	}
	least, most := f.bounds(group)
	nan := row.FloatValue(math.NaN())
	return !least.IsNull() && !f.meets(least, most) && (f.lacksNaN(group) || !f.meets(nan, nan))
}

// meets reports whether a value from least to most can meet the filter.
func (f groupFilter) meets(least, most row.Value) bool {
	return slices.ContainsFunc(f.Values, func(v row.Value) bool {
		low, high := row.Compare(least, v), row.Compare(most, v)
		switch f.Op {
		case connector.Equal:
			return low <= 0 && high >= 0
		case connector.Less:
			return low < 0
		case connector.LessOrEqual:
			return low <= 0
		case connector.Greater:
			return high > 0
		case connector.GreaterOrEqual:
			return high >= 0
		}
		return true
	})
}

// describe returns the statistics of each row group.
func describe(file files.File, columns []row.Column) ([]connector.Statistics, error) {
	c, err := readContents(file, file.Info.Size())
	if err != nil {
		return nil, err
	}
	groups := make([]connector.Statistics, len(c.groups))
	for i := range groups {
		groups[i] = connector.Statistics{Rows: c.groups[i].Rows, Columns: make([]connector.ColumnStatistics, len(columns))}
	}
	for number, column := range columns {
		s := c.statisticsOf(column)
		for i := 0; s != nil && i < len(groups); i++ {
			of := &groups[i].Columns[number]
			of.Min, of.Max = s.bounds(i)
			of.Distinct = max(0, min(s.chunk(i).Statistics.DistinctCount, groups[i].Rows))
		}
	}
	return groups, nil
}
