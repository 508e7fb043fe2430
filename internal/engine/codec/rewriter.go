package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
)

// maxRewriteDepth guards the stack. It counts every part of a value, where maxDepth counts only
// the returns to a recursive type.
const maxRewriteDepth = 64 * maxDepth

// A rewriter turns the encoding of one shape into that of another of the same kind.
type rewriter struct {
	from, to  *shape
	gainsSign bool // an unsigned integer becomes a signed one
	key, elem *rewriter
	fields    []*rewriter   // one for each field of from
	sources   []fieldSource // one for each field of to
}

// A fieldSource is the index of an earlier field, or -1 and the encoding of a zero value.
type fieldSource struct {
	field int
	zero  []byte
}

func (r *rewriter) rewrite(dst, src []byte, depth int) (out, rest []byte, err error) {
	depth++
	if depth > maxRewriteDepth {
		return nil, nil, errTooDeep
	}
	if r.from.empty && r.to.empty {
		return dst, src, nil
	}
	switch r.from.kind {
	case reflect.Struct:
		return r.structure(dst, src, depth)
	case reflect.Array:
		for i := 0; i < r.from.length && err == nil; i++ {
			dst, src, err = r.elem.rewrite(dst, src, depth)
		}
		return dst, src, err
	case reflect.Slice:
		return r.slice(dst, src, depth)
	case reflect.Map:
		return r.mapping(dst, src, depth)
	case reflect.Pointer:
		present, src, err := readFlag(src)
		if !present {
			return append(dst, 0), src, err
		}
		return r.elem.rewrite(append(dst, 1), src, depth)
	default:
		return r.leaf(dst, src)
	}
}

func (r *rewriter) leaf(dst, src []byte) (out, rest []byte, err error) {
	if r.gainsSign {
		x, rest, err := readUvarint(src)
		if x > math.MaxInt64 {
			return nil, nil, errOverflow
		}
		return binary.AppendVarint(dst, int64(x)), rest, err
	}
	if rest, err = r.from.skip(src); err != nil {
		return nil, nil, err
	}
	return append(dst, src[:len(src)-len(rest)]...), rest, nil
}

// structure rewrites the fields in their earlier order, lays them out after that in their present
// one, and moves the result down.
func (r *rewriter) structure(dst, src []byte, depth int) (out, rest []byte, err error) {
	bounds := append(make([]int, 0, 16), len(dst))
	for _, f := range r.fields {
		if dst, src, err = f.rewrite(dst, src, depth); err != nil {
			return nil, nil, err
		}
		bounds = append(bounds, len(dst))
	}
	end := len(dst)
	for _, s := range r.sources {
		if s.field < 0 {
			dst = append(dst, s.zero...)
		} else {
			dst = append(dst, dst[bounds[s.field]:bounds[s.field+1]]...)
		}
	}
	return append(dst[:bounds[0]], dst[end:]...), src, nil
}

// slice takes care of the byte that [padded] gives to an element of no size.
func (r *rewriter) slice(dst, src []byte, depth int) (out, rest []byte, err error) {
	n, src, err := readCount(src, 1)
	dst = appendCount(dst, n, n < 0, walk{})
	for i := 0; i < n && err == nil; i++ {
		if r.from.elem.empty {
			if _, src, err = readFlag(src); err != nil {
				break
			}
		}
		if r.to.elem.empty {
			dst = append(dst, 0)
		}
		dst, src, err = r.elem.rewrite(dst, src, depth)
	}
	return dst, src, err
}

// mapping sorts the entries afresh, as those whose keys encode alike are ordered by their values.
func (r *rewriter) mapping(dst, src []byte, depth int) (out, rest []byte, err error) {
	entrySize := 1
	if r.from.key.empty && r.from.elem.empty {
		entrySize = 0
	}
	n, src, err := readCount(src, entrySize)
	if err != nil {
		return nil, nil, err
	}
	var entries [][]byte
	for range n {
		var e []byte
		if e, src, err = r.key.rewrite(nil, src, depth); err != nil {
			return nil, nil, err
		}
		if e, src, err = r.elem.rewrite(e, src, depth); err != nil {
			return nil, nil, err
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, bytes.Compare)
	dst = appendCount(dst, n, n < 0, walk{})
	for _, e := range entries {
		dst = append(dst, e...)
	}
	return dst, src, nil
}
