package files

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxMerged is how many spills are merged at a time, and so bounds the files that a writer has open.
const maxMerged = 16

// spills sorts a writer's rows by their place, on the output's own file system. Without that, rows that are spread over many
// partitions would make a chunk of every few, and each chunk costs memory in a receipt and a request to a store.
type spills struct {
	*output
	runID string
	// files are oldest first.
	files []spill
}

// spill is a hidden file of blocks in order of place. Each has the number of its place and its length before it.
type spill struct {
	name         string
	size, blocks int64
	// merges is how often its rows have been merged.
	merges int
}

// blockFunc takes whole rows of one place. It must not keep text.
type blockFunc func(place int, text []byte) error

// add saves the blocks that fill gives, which are in order of place.
func (s *spills) add(ctx context.Context, fill func(blockFunc) error) error {
	next, err := s.write(ctx, fill)
	for n := len(s.files) - (maxMerged - 1); err == nil && n >= 0 && s.files[n].merges == next.merges; n -= maxMerged - 1 {
		s.files = append(s.files, next)
		merges := next.merges + 1
		next, err = s.write(ctx, func(take blockFunc) error { return s.drain(ctx, n, take) })
		next.merges = merges
	}
	s.files = append(s.files, next)
	return err
}

func (s *spills) write(ctx context.Context, fill func(blockFunc) error) (spill, error) {
	made := spill{name: s.path(s.newPieceName(s.runID))}
	file, err := s.system.Create(ctx, made.name)
	if err != nil {
		return made, err
	}
	buffered := bufio.NewWriterSize(file, scanBufferBytes)
	err = fill(func(place int, text []byte) error {
		head := binary.AppendVarint(binary.AppendVarint(buffered.AvailableBuffer(), int64(place)), int64(len(text)))
		made.size, made.blocks = made.size+int64(len(head)+len(text)), made.blocks+1
		_, _ = buffered.Write(head) // The next call returns the error.
		_, err := buffered.Write(text)
		return err
	})
	if err == nil {
		err = errors.Join(buffered.Flush(), file.Sync())
	}
	return made, errors.Join(err, file.Close())
}

// drain merges the spills from one on, and removes them. The rows of a place stay in the order in which they were written.
func (s *spills) drain(ctx context.Context, first int, take blockFunc) error {
	for len(s.files)-first > maxMerged {
		merged, err := s.write(ctx, func(take blockFunc) error { return s.drain(ctx, len(s.files)-maxMerged, take) })
		s.files = append(s.files, merged)
		if err != nil {
			return err
		}
	}
	var readers []*spillReader
	for _, file := range s.files[first:] {
		in, err := s.system.OpenRange(ctx, file.name, 0, file.size)
		if err != nil {
			return err
		}
		defer in.Close() //nolint:errcheck // It was only read.
		r := &spillReader{in: bufio.NewReaderSize(in, scanBufferBytes), spill: file}
		if err := r.advance(); err != nil {
			return err
		}
		readers = append(readers, r)
	}
	var text []byte
	for len(readers) > 0 {
		// Of equal places this is the first, which is the oldest.
		r := slices.MinFunc(readers, func(a, b *spillReader) int { return a.place - b.place })
		text = slices.Grow(text[:0], r.length)[:r.length]
		if _, err := io.ReadFull(r.in, text); err != nil {
			return fmt.Errorf("reading %s: %w", r.name, err)
		}
		if err := take(r.place, text); err != nil {
			return err
		}
		if r.blocks == 0 {
			readers = slices.DeleteFunc(readers, func(other *spillReader) bool { return other == r })
		} else if err := r.advance(); err != nil {
			return err
		}
	}
	return s.remove(ctx, first)
}

func (s *spills) remove(ctx context.Context, first int) (err error) {
	for _, file := range s.files[first:] {
		err = errors.Join(err, s.system.Remove(ctx, file.name))
	}
	s.files = s.files[:first]
	return err
}

// spillReader is before the text of a block. Its blocks counts those that follow.
type spillReader struct {
	spill
	in            *bufio.Reader
	place, length int
}

func (r *spillReader) advance() error {
	place, err := binary.ReadVarint(r.in)
	length, failed := binary.ReadVarint(r.in)
	if err := cmp.Or(err, failed); err != nil {
		return fmt.Errorf("reading %s: %w", r.name, err)
	}
	r.place, r.length, r.blocks = int(place), int(length), r.blocks-1
	return nil
}
