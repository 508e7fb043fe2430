// Package exactsum adds floats with no rounding until the result is read, so that a sum does not depend on
// the order of its terms, and taking a term away undoes it.
package exactsum

import (
	"math"
	"math/big"
)

// Terms of at least hugeTerm are summed apart, scaled down by 2^hugeShift, so that nothing overflows on the way.
const (
	hugeTerm  = 0x1p900
	hugeShift = 200
)

// Sum is a sum of floats. The zero value is 0. A copy shares memory with the original.
type Sum struct {
	// Parts add up to the sum of the ordinary terms. They ascend in magnitude and share no bit positions.
	Parts []float64
	Rare  *Rare
}

// Rare holds the terms that are huge or not finite.
type Rare struct {
	Huge                []float64
	NaN, PosInf, NegInf int64
}

// Add adds x.
func (s *Sum) Add(x float64) { s.add(x, 1) }

// Remove undoes Add(x).
func (s *Sum) Remove(x float64) { s.add(x, -1) }

// AddTimes adds n copies of x, or removes them if n is negative. It goes by doubling, since a join of duplicates can make n huge.
func (s *Sum) AddTimes(x float64, n int64) {
	sign := int64(1)
	if n < 0 {
		sign, n = -1, -n
	}
	for ; n > 0 && math.Abs(x) < hugeTerm; n, x = n/2, 2*x {
		if n%2 == 1 {
			s.add(x, sign)
		}
	}
	if n == 0 {
		return
	}
	// Doubling the float could overflow from here on, so a sum of it is doubled.
	var copies Sum
	copies.Add(x)
	for ; n > 0; n /= 2 {
		if n%2 == 1 {
			s.merge(copies, sign)
		}
		var twice Sum
		twice.Merge(copies)
		twice.Merge(copies)
		copies = twice
	}
}

func (s *Sum) add(x float64, sign int64) {
	if math.Abs(x) < hugeTerm {
		s.Parts = grow(s.Parts, x*float64(sign))
		return
	}
	switch rare := s.rare(); {
	case math.IsNaN(x):
		rare.NaN += sign
	case math.IsInf(x, 1):
		rare.PosInf += sign
	case math.IsInf(x, -1):
		rare.NegInf += sign
	default:
		rare.Huge = grow(rare.Huge, math.Ldexp(x*float64(sign), -hugeShift))
	}
}

func (s *Sum) rare() *Rare {
	if s.Rare == nil {
		s.Rare = new(Rare)
	}
	return s.Rare
}

// Merge adds the terms of other.
func (s *Sum) Merge(other Sum) { s.merge(other, 1) }

// Subtract undoes Merge(other).
func (s *Sum) Subtract(other Sum) { s.merge(other, -1) }

func (s *Sum) merge(other Sum, sign int64) {
	for _, part := range other.Parts {
		s.Parts = grow(s.Parts, part*float64(sign))
	}
	if other.Rare == nil {
		return
	}
	rare := s.rare()
	rare.NaN += sign * other.Rare.NaN
	rare.PosInf += sign * other.Rare.PosInf
	rare.NegInf += sign * other.Rare.NegInf
	for _, part := range other.Rare.Huge {
		rare.Huge = grow(rare.Huge, part*float64(sign))
	}
}

// grow adds x to parts, in place, by Shewchuk's method: each rounding error becomes a part of its own.
func grow(parts []float64, x float64) []float64 {
	kept := parts[:0]
	for _, part := range parts {
		sum := x + part
		taken := sum - x
		if lost := (x - (sum - taken)) + (part - taken); lost != 0 {
			kept = append(kept, lost)
		}
		x = sum
	}
	if x != 0 {
		kept = append(kept, x)
	}
	return kept
}

// Value returns the float nearest to the sum. A sum of zero is +0.
func (s Sum) Value() float64 {
	switch rare := s.Rare; {
	case rare == nil:
	case rare.NaN > 0 || rare.PosInf > 0 && rare.NegInf > 0:
		return math.NaN()
	case rare.PosInf > 0:
		return math.Inf(1)
	case rare.NegInf > 0:
		return math.Inf(-1)
	case len(rare.Huge) > 0:
		rounded, _ := s.Exact().Float64()
		return rounded
	}
	total := 0.0
	for i := len(s.Parts) - 1; i >= 0; i-- {
		sum := total + s.Parts[i]
		lost := s.Parts[i] - (sum - total)
		total = sum
		if lost == 0 {
			continue
		}
		// If the sum fell exactly between two floats, the smaller parts decide which is nearer.
		if other := total + 2*lost; i > 0 && (lost < 0) == (s.Parts[i-1] < 0) && other-total == 2*lost {
			return other
		}
		break
	}
	return total
}

// Over returns the sum divided by n, which can be finite where the sum overflows.
func (s Sum) Over(n int64) float64 {
	total := s.Value()
	if !math.IsInf(total, 0) || s.Rare.PosInf > 0 || s.Rare.NegInf > 0 {
		return total / float64(n)
	}
	exact := s.Exact()
	quotient, _ := exact.Quo(exact, new(big.Float).SetInt64(n)).Float64()
	return quotient
}

// Exact returns the sum with no rounding. It leaves out the terms that are not finite.
func (s Sum) Exact() *big.Float {
	const everyBit = 2400
	total := new(big.Float).SetPrec(everyBit)
	if s.Rare != nil {
		for _, part := range s.Rare.Huge {
			total.Add(total, big.NewFloat(part))
		}
	}
	total.SetMantExp(total, hugeShift)
	for _, part := range s.Parts {
		total.Add(total, big.NewFloat(part))
	}
	return total
}
