package files

import "math"

// grain is the most bytes in a chunk of more than one row. Files are cut between chunks.
func (o *output) grain() int64 {
	if o.FileBytes == 0 {
		return math.MaxInt64
	}
	return o.FileBytes / 16
}

// roll shares the rows of a set of files evenly among as many as it takes to keep each within FileBytes, and keeps them in order.
// The number of files does not depend on the order of the sources, so a repeated commit finds the same names.
func (o *output) roll(files [][]stretch, header string) [][]stretch {
	var all []stretch
	var total, longest int64
	for _, sources := range files {
		all = append(all, sources...)
		for _, s := range sources {
			total, longest = total+s.Length, max(longest, s.Length)
		}
	}
	room := o.FileBytes - int64(len(header))
	if o.FileBytes == 0 || total <= room {
		return files
	}
	// A file ends within a chunk's length of its share. One huge row must not make all the files tiny.
	room = max(room-max(o.grain(), min(longest, room/2)), 1)
	count := max(int(min((total+room-1)/room, int64(len(all)))), len(files))
	files = make([][]stretch, count)
	for i := range files {
		share, n := total/int64(count-i), 0
		for size := int64(0); n < len(all) && (n == 0 || size < share && len(all)-n >= count-i); n++ {
			size, total = size+all[n].Length, total-all[n].Length
		}
		files[i], all = all[:n], all[n:]
	}
	return files
}
