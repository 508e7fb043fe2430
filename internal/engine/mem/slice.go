package mem

import (
	"reflect"
	"unsafe"
)

// Slice is a Go slice of any element type: a *[]T may be cast to a *Slice, and back. The [Layout] of T works on it.
type Slice struct {
	data     Pointer
	len, cap int
}

// SliceOfOne returns the slice whose only element is *p.
func SliceOfOne(p Pointer) Slice { return Slice{p, 1, 1} }

// Len returns the number of elements.
func (s *Slice) Len() int { return s.len }

// Cap returns the number of elements that there is room for.
func (s *Slice) Cap() int { return s.cap }

// Clip is slices.Clip, in place.
func (s *Slice) Clip() { s.cap = s.len }

// View is evenly spaced values, such as the elements of a slice or one field of each of them.
type View struct {
	data   Pointer
	stride uintptr
	len    int
}

// One returns a view of a single value.
func One(p Pointer) View { return View{p, 0, 1} }

// Repeat returns a view that has one value n times.
func Repeat(p Pointer, n int) View { return View{p, 0, n} }

// Len returns the number of values.
func (v View) Len() int { return v.len }

// At returns value i.
func (v View) At(i int) Pointer {
	if uint(i) >= uint(v.len) {
		panic("mem: index out of range")
	}
	return Add(v.data, uintptr(i)*v.stride)
}

// Range returns the values from start to before end.
func (v View) Range(start, end int) View {
	if start > end || end > v.len {
		panic("mem: range out of bounds")
	}
	if start == end {
		return View{} // A pointer past the end of an allocation would confuse the collector.
	}
	return View{v.At(start), v.stride, end - start}
}

// Field returns a view of the field at an offset in each value.
func (v View) Field(offset uintptr) View {
	if v.len > 0 {
		v.data = Add(v.data, offset)
	}
	return v
}

// Array returns a view of the n values that start at p.
func (l *Layout) Array(p Pointer, n int) View { return View{p, l.size, n} }

// View returns the elements of s. It is valid until s grows.
func (l *Layout) View(s *Slice) View { return View{s.data, l.size, s.len} }

// Range returns s[start:end:end].
func (l *Layout) Range(s *Slice, start, end int) Slice {
	part := l.View(s).Range(start, end)
	return Slice{part.data, part.len, part.len}
}

// Make returns a slice of n zero values.
func (l *Layout) Make(n int) Slice {
	return Slice{reflect.MakeSlice(l.slice, n, n).UnsafePointer(), n, n}
}

// Typed returns s as a *[]T, for a checked type assertion.
func (l *Layout) Typed(s *Slice) any { return reflect.NewAt(l.slice, Pointer(s)).Interface() }

// Grow makes room for n more elements, as append would.
func (l *Layout) Grow(s *Slice, n int) {
	if s.len+n > s.cap {
		l.reallocate(s, n)
	}
}

func (l *Layout) reallocate(s *Slice, n int) { reflect.NewAt(l.slice, Pointer(s)).Elem().Grow(n) }

// Extend adds n elements and returns them. They are zero if s has been shortened only by the methods of l.
func (l *Layout) Extend(s *Slice, n int) View {
	l.Grow(s, n)
	s.len += n
	return l.View(s).Range(s.len-n, s.len)
}

// Push is [Layout.Extend] for one element.
func (l *Layout) Push(s *Slice) Pointer {
	l.Grow(s, 1)
	s.len++
	return Add(s.data, uintptr(s.len-1)*l.size)
}

// Append adds a copy of each value of from.
func (l *Layout) Append(s *Slice, from View) { l.CopyEach(l.Extend(s, from.len), from) }

// Gather adds a copy of the given values of from.
func (l *Layout) Gather(s *Slice, from View, rows []int32) {
	to := l.Extend(s, len(rows))
	for i := 0; i < len(rows); {
		// Rows often come in runs, which are copied at once.
		first, n := int(rows[i]), 1
		for i+n < len(rows) && int(rows[i+n]) == first+n {
			n++
		}
		if n == 1 {
			l.Copy(to.At(i), from.At(first))
		} else {
			l.CopyEach(to.Range(i, i+n), from.Range(first, first+n))
		}
		i += n
	}
}

// Truncate shortens s to n elements, and clears the others.
func (l *Layout) Truncate(s *Slice, n int) {
	l.ClearEach(l.View(s).Range(n, s.len))
	s.len = n
}

// ClearEach clears values that lie together, as those of a slice do.
func (l *Layout) ClearEach(v View) {
	if v.len > 1 && v.stride != l.size {
		panic("mem: the values do not lie together")
	}
	if len(l.pointers) > 0 && v.len > shortRun {
		all := Slice{v.data, v.len, v.len}
		reflect.NewAt(l.slice, Hide(Pointer(&all))).Elem().Clear()
		return
	}
	for _, at := range l.pointers {
		for i := range uintptr(v.len) {
			*(*Pointer)(Add(v.data, i*v.stride+at)) = nil
		}
	}
	clear(l.bytes(v))
}

// shortRun is the most values with pointers that are quicker to move or clear one by one than by package reflect.
const shortRun = 8

// bytes returns the memory of values that lie together.
func (l *Layout) bytes(v View) []byte { return unsafe.Slice((*byte)(v.data), uintptr(v.len)*l.size) }

// CopyEach copies each value of from to its place in to, which is as long. The two must not overlap.
func (l *Layout) CopyEach(to, from View) {
	switch {
	case to.len != from.len:
		panic("mem: the views differ in length")
	case l.size == 0:
	case to.stride == l.size && from.stride == l.size:
		l.move(to, from)
	case l.form == wordForm:
		copyEach[uintptr](to, from)
	case l.form == stringForm:
		copyEach[string](to, from)
	case l.size == 1:
		copyEach[byte](to, from)
	default:
		for i := range uintptr(to.len) {
			l.Copy(Add(to.data, i*to.stride), Add(from.data, i*from.stride))
		}
	}
}

func copyEach[T any](to, from View) {
	for i := range uintptr(to.len) {
		*(*T)(Add(to.data, i*to.stride)) = *(*T)(Add(from.data, i*from.stride))
	}
}

// Pick copies value rows[i] of from to place i of to. It passes over each row that is negative.
func (l *Layout) Pick(to, from View, rows []int32) {
	switch l.form {
	case wordForm:
		pick[uintptr](to, from, rows)
	case stringForm:
		pick[string](to, from, rows)
	default:
		for i, row := range rows {
			if row >= 0 {
				l.Copy(to.At(i), from.At(int(row)))
			}
		}
	}
}

func pick[T any](to, from View, rows []int32) {
	for i, row := range rows {
		if row >= 0 {
			*(*T)(to.At(i)) = *(*T)(from.At(int(row)))
		}
	}
}

// move copies values that lie together. The two may overlap.
func (l *Layout) move(to, from View) {
	switch {
	case len(l.pointers) == 0:
		copy(l.bytes(to), l.bytes(from))
	case to.len > shortRun:
		dst, src := Slice{to.data, to.len, to.len}, Slice{from.data, from.len, from.len}
		reflect.Copy(reflect.NewAt(l.slice, Pointer(&dst)).Elem(), reflect.NewAt(l.slice, Pointer(&src)).Elem())
	case uintptr(to.data) < uintptr(from.data):
		for i := range to.len {
			l.Copy(to.At(i), from.At(i))
		}
	default:
		for i := to.len - 1; i >= 0; i-- {
			l.Copy(to.At(i), from.At(i))
		}
	}
}

// Insert puts a zero value before element i, and returns it.
func (l *Layout) Insert(s *Slice, i int) Pointer {
	l.Push(s)
	all := l.View(s)
	l.move(all.Range(i+1, s.len), all.Range(i, s.len-1))
	l.Clear(all.At(i))
	return all.At(i)
}

// Delete removes element i. That takes constant time for the first, since sorted runs are often drained from the front.
func (l *Layout) Delete(s *Slice, i int) {
	all := l.View(s)
	if i == 0 && s.len > 1 {
		l.Clear(s.data)
		*s = Slice{all.At(1), s.len - 1, s.cap - 1}
		return
	}
	l.move(all.Range(i, s.len-1), all.Range(i+1, s.len))
	l.Truncate(s, s.len-1)
}
