package kernel

import (
	"slices"

	"github.com/penstock-go/penstock/internal/sql/vector"
	"github.com/penstock-go/penstock/transforms/sql/internal/expr"
	"github.com/penstock-go/penstock/transforms/sql/row"
)

// maxTextBytes is the most text that one node holds for a batch. A step that goes row by row can pass larger results on sooner.
const maxTextBytes = 8 << 20

// byRows is the kernel that calls the row evaluator, with a row of just the columns that e reads.
func byRows(e *expr.Expr) Kernel {
	var (
		eval      expr.Eval
		read      []int
		columns   []*vector.Vector
		r, values row.Row
		out       vector.Vector
	)
	return func(in *vector.Batch) *vector.Vector {
		if eval == nil {
			// Most nodes that have a loop never get here.
			eval, read = e.Compile(), expr.Columns(e)
			r = make(row.Row, in.Width())
		}
		columns, values = in.Columns(columns, read), vector.Resize(values, in.Len())
		defer clear(values)
		bytes := 0
		var words []int64
		if len(columns) == 1 && columns[0].Plain() && len(columns[0].Nulls) == 0 {
			words = columns[0].Words
		}
		for i := range values {
			if i > 0 && words != nil && words[i] == words[i-1] {
				values[i] = values[i-1] // Times often come in runs.
				continue
			}
			for c, column := range columns {
				r[read[c]] = column.Value(i)
			}
			value, err := eval(r)
			values[i], bytes = value, bytes+len(value.Text())
			if err != nil || bytes > maxTextBytes {
				return nil
			}
		}
		out.Assign(len(values), func(i int) row.Value { return values[i] })
		return &out
	}
}

// maxDictionary is the most values that are computed ahead, for rows that may never come.
const maxDictionary = 1 << 12

// byDictionary wraps the kernels that compile makes, of an expression that reads one column.
func byDictionary(column int, compile func() Kernel) Kernel {
	var (
		plain, ahead = compile(), Kernel(nil)
		// results are those for the values of last, or nil.
		last, results *vector.Vector
		entries       vector.Batch
		out           vector.Vector
	)
	return func(in *vector.Batch) *vector.Vector {
		dictionary, codes := in.Coded(column)
		if dictionary == nil || dictionary.Len() > maxDictionary {
			return plain(in)
		}
		if dictionary != last {
			if ahead == nil {
				ahead = compile()
			}
			entries.Reset(in.Width(), dictionary.Len())
			entries.Set(column, dictionary)
			last, results = dictionary, ahead(&entries)
		}
		if results == nil {
			return plain(in)
		}
		out.Gather(results, codes)
		if !slices.Contains(out.Nulls, true) {
			out.Nulls = out.Nulls[:0]
		}
		return &out
	}
}
