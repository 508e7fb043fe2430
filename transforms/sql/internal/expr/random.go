package expr

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/penstock-go/penstock/transforms/sql/row"
)

// javaRandom is the generator of java.util.Random, so that a seed gives Flink's numbers.
type javaRandom struct{ state int64 }

const (
	javaMultiplier = 0x5DEECE66D
	javaBits       = 48
)

func (r *javaRandom) next(bits int) int64 {
	r.state = (r.state*javaMultiplier + 11) & (1<<javaBits - 1)
	return r.state >> (javaBits - bits)
}

// below takes a bound from 1 to the greatest INT.
func (r *javaRandom) below(bound int64) int64 {
	if bound&(bound-1) == 0 {
		return bound * r.next(31) >> 31
	}
	for {
		if n := r.next(31); n-n%bound+bound-1 <= math.MaxInt32 {
			return n % bound
		}
	}
}

// drawing binds a function whose first argument is a seed, if it is seeded.
func (c *call) drawing(t row.Type, seeded bool, draw func(r *javaRandom, a operands) (row.Value, error)) (*Expr, error) {
	if !seeded {
		return c.changing(t, strict(func(a operands) (row.Value, error) { return draw(&javaRandom{rand.Int64()}, a) }))
	}
	if !c.args[0].IsLiteral() {
		return nil, fmt.Errorf("the seed of %s must be a constant", c.name)
	}
	return c.changing(t, func(args []Eval) Eval {
		var mu sync.Mutex
		r := &javaRandom{c.args[0].Value.Int() ^ javaMultiplier}
		return strict(func(a operands) (row.Value, error) {
			mu.Lock()
			defer mu.Unlock()
			return draw(r, a)
		})(args)
	})
}

func bindRand(c *call) (*Expr, error) {
	return c.drawing(typeDouble, len(c.args) == 1, func(r *javaRandom, _ operands) (row.Value, error) {
		return double(float64(r.next(26)<<27+r.next(27)) / (1 << 53))
	})
}

func bindRandInteger(c *call) (*Expr, error) {
	return c.drawing(typeInt, len(c.args) == 2, func(r *javaRandom, a operands) (row.Value, error) {
		bound := a[len(c.args)-1].Int()
		if bound < 1 || bound > math.MaxInt32 {
			return null, errors.New("the bound of RAND_INTEGER must be a positive INT")
		}
		return row.IntValue(r.below(bound)), nil
	})
}
