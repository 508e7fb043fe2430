package codec

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/engine/mem"
)

const maxDepth = 1000

var errTooDeep = fmt.Errorf("value is cyclic or nests more than %d levels deep", maxDepth)

// A recursion is a pointer, slice or map type that may turn out to contain itself.
// Every cycle among Go types passes through one of those kinds.
type recursion struct {
	target     *codec // set once the type is built
	referenced bool
}

// reference returns a codec that stands for the unfinished target and enforces maxDepth.
func (r *recursion) reference() *codec {
	r.referenced = true
	return &codec{
		recursion: r,
		mutable:   true,
		minSize:   1,
		encode: func(dst []byte, p mem.Pointer, w walk) ([]byte, error) {
			w.depth++
			if w.depth > maxDepth {
				return nil, errTooDeep
			}
			return r.target.encode(dst, p, w)
		},
		decode: func(src []byte, p mem.Pointer, depth int) ([]byte, error) {
			if depth >= maxDepth {
				return nil, errTooDeep
			}
			return r.target.decode(src, p, depth+1)
		},
		equal:   func(a, b mem.Pointer, depth int) bool { return r.target.equal(a, b, deeper(depth)) },
		compare: func(a, b mem.Pointer, depth int) int { return r.target.compare(a, b, deeper(depth)) },
		hash: func(p mem.Pointer, seed uint64, depth int) uint64 {
			return r.target.hash(p, seed, deeper(depth))
		},
		detach: func(p mem.Pointer, w walk) {
			w.depth = deeper(w.depth)
			r.target.detach(p, w)
		},
	}
}

func deeper(depth int) int {
	if depth >= maxDepth {
		panic(errTooDeep)
	}
	return depth + 1
}
