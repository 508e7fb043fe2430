package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
)

// sample shows that a later file starts with the same rows where an [edition] cannot: in an object, a compressed file, a JSON array
// and [Rows]. It is a checksum of the first block of the text and of the stretch [tail, end), or of the rows before end.
type sample struct {
	tail, end int64
	// head is of the first block alone, if the text fills it. It finds a file whose end is elsewhere, or cannot be sought.
	check, head uint32
}

const sampleRows = 4096

// isWhole reports whether the sample is of all that the file holds.
func (s sample) isWhole() bool { return s.end < s.tail }

// sampleOf samples a file at the places of like or, if that is zero, up to the end of its rows. It gives zero if it cannot.
func (in *input) sampleOf(ctx context.Context, file trace, like sample) (s sample, err error) {
	if whole := (split{Name: file.name, End: endOfFile, Version: file.edition.String()}); in.OpenRows != nil {
		s, err = in.sampleOfRows(ctx, whole, like)
	} else if in.NewParser != nil {
		s, err = in.sampleOfText(ctx, whole, like)
	}
	// The reader reports what is wrong with the bytes, and the next listing finds a file that has changed.
	if err != nil && (!errors.As(err, new(*fs.PathError)) || errors.Is(err, ErrReplaced) || errors.Is(err, fs.ErrNotExist)) {
		return sample{}, nil
	}
	return s, err
}

func (in *input) sampleOfRows(ctx context.Context, file split, like sample) (sample, error) {
	w, err := in.openRows(ctx, file)
	if err != nil {
		return sample{}, err
	}
	s := sample{tail: sampleRows, end: min(w.End, cmp.Or(like.end, sampleRows))}
	s.check, err = w.rows.Sum(s.end)
	return s, errors.Join(err, w.Close())
}

// sampleOfText takes only the first block of text that must be read from the top, unless like has more.
func (f *finder) sampleOfText(ctx context.Context, file split, like sample) (sample, error) {
	t, err := f.openText(ctx, file.Name, file.Version, nil)
	if err != nil {
		return sample{}, err
	}
	defer t.close() //nolint:errcheck // It was only read.
	s := cmp.Or(like, sample{tail: max(blockBytes, t.size-blockBytes), end: max(blockBytes, t.size)})
	var text bytes.Buffer
	if _, err = io.CopyN(&text, t, min(blockBytes, s.end)); err == nil && s.end > s.tail {
		if t.seeker != nil {
			_, err = t.seeker.Seek(s.tail, io.SeekStart)
		} else {
			_, err = io.CopyN(io.Discard, t, s.tail-blockBytes)
		}
		_, failure := io.CopyN(&text, t, s.end-s.tail)
		err = cmp.Or(err, failure)
	}
	if err != nil && !atEnd(err) {
		return sample{}, err
	}
	rows := text.Bytes()
	if like == (sample{}) {
		// A longer array has a comma in place of the closing bracket.
		if open, closed := bytes.CutSuffix(bytes.TrimSpace(rows), []byte("]")); closed && (err != nil || s.end > s.tail) && bytes.HasSuffix(bytes.TrimSpace(open), []byte("}")) {
			rows = rows[:bytes.LastIndexByte(rows, '}')+1]
		}
		s.end = int64(len(rows))
		if s.end > blockBytes {
			s.end += s.tail - blockBytes
		}
		if !s.isWhole() {
			s.head = crc32.ChecksumIEEE(rows[:blockBytes])
		}
	}
	s.check = crc32.ChecksumIEEE(rows)
	return s, nil
}
