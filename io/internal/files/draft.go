package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
)

// Container makes the files of a format that is not text. Its [Encoder] gives rows in a form of its own, each
// ending in a newline, and the layout's Header describes that form.
type Container interface {
	// Pack writes a file of rows. Once it has read them all, it stores in the file what seal returns.
	// compression is Gzip, Zstd or nothing.
	Pack(file io.Writer, header, compression string, rows io.Reader, seal func() string) error
	// Seal returns what Pack has stored.
	Seal(file File) (string, error)
}

func (o *output) writeDraft(ctx context.Context, s *shard) (err error) {
	file, err := o.system.Create(ctx, o.path(s.draft))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	rows := &shardReader{ctx: ctx, output: o, sources: s.sources}
	defer rows.release()
	buffered := bufio.NewWriterSize(file, scanBufferBytes)
	if err := o.pack(buffered, s.header, rows); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

func (o *output) pack(file io.Writer, header string, rows io.Reader) error {
	if o.container != nil {
		var d digest
		_, _ = d.Write([]byte(header))
		return o.container.Pack(file, header, o.innerCompression, io.TeeReader(rows, &d), func() string { return strconv.FormatUint(d.Sum, 16) })
	}
	text, err := compress(file, o.Compression)
	if err != nil {
		return err
	}
	if _, err = io.WriteString(text, header); err == nil {
		_, err = io.Copy(text, rows)
	}
	return errors.Join(err, text.Close())
}

// shardReader reads the sources of a shard one after the other.
type shardReader struct {
	*output
	ctx     context.Context
	sources []stretch
	// piece, if set, has the left bytes of sources[0].
	piece io.ReadCloser
	left  int64
}

func (r *shardReader) Read(into []byte) (n int, err error) {
	if len(r.sources) == 0 {
		return 0, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	from := r.sources[0]
	if r.piece == nil {
		if r.piece, err = r.system.OpenRange(r.ctx, r.path(from.piece), from.Offset, from.Length); err != nil {
			return 0, err
		}
		r.left = from.Length
	}
	n, err = r.piece.Read(into)
	r.left -= int64(n)
	switch {
	case r.left == 0:
		r.release()
		r.sources = r.sources[1:]
		return n, nil
	case atEnd(err):
		return n, fmt.Errorf("%s is cut short", r.path(from.piece))
	}
	return n, err
}

func (r *shardReader) release() {
	if r.piece != nil {
		_ = r.piece.Close() // It was only read.
		r.piece = nil
	}
}

// holds reports whether the named files have just the rows of the receipts. That tells a repeated commit from one whose pieces
// are lost. The names need not be those of the planned shards, since an upgrade can change their number and compression.
func (o *output) holds(ctx context.Context, names []string, planned []*shard, receipts []receipt) (bool, error) {
	headers := map[string]string{}
	for _, s := range planned {
		headers[layoutOf(s.name)] = s.header
	}
	var want, got digest
	for _, r := range receipts {
		want.Sum += r.Digest.Sum
	}
	for _, name := range names {
		header, ok := headers[layoutOf(name)]
		if !ok {
			return false, nil
		}
		_, _ = want.Write([]byte(header))
		err := o.digestShard(ctx, o.path(name), &got)
		// A shard that cannot be fetched may well be right, unlike one that is gone or makes no sense.
		if errors.As(err, new(*fs.PathError)) {
			return false, unlessMissing(err)
		} else if err != nil {
			return false, nil //nolint:nilerr // See above.
		}
	}
	return len(names) > 0 && got == want, nil
}

func (o *output) digestShard(ctx context.Context, name string, d *digest) error {
	if o.container == nil {
		return copyPlain(ctx, o.system, name, func(plain io.Reader) error {
			_, err := io.Copy(d, plain)
			return err
		})
	}
	info, err := o.system.Stat(ctx, name)
	if err != nil {
		return err
	}
	file, err := o.system.Open(ctx, name, info)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	seal, err := o.container.Seal(File{ReaderAt: file, Origin: Origin{File: name, Info: info}})
	if err != nil {
		return err
	}
	sum, err := strconv.ParseUint(seal, 16, 64)
	d.Sum += sum
	return err
}
