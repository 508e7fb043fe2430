package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// text is an open file, decompressed and decoded.
type text struct {
	io.Reader
	// info and version are zero for standard input.
	info    fs.FileInfo
	version string
	// seeker is set if offsets in the text are offsets in the file, whose size is then known.
	seeker io.Seeker
	size   int64
	// local is set if the file is on this machine too, so that reading it in several places at once costs nothing more.
	local io.ReaderAt
	// pipe is set if reads may have to wait for another program.
	pipe  *pipe
	close func() error
}

func decode(r io.Reader, from encoding.Encoding) io.Reader {
	if from == nil {
		from = encoding.Nop
	}
	return transform.NewReader(bufio.NewReaderSize(r, scanBufferBytes), unicode.BOMOverride(from.NewDecoder()))
}

func openStandardInput(from encoding.Encoding) *text {
	in := os.Stdin
	return pipeText(nil, func(w io.Writer) error { return copyText(w, in, from) })
}

func (f *pinnedFile) compression() string {
	if object, ok := f.info.(Object); ok && object.Gzipped {
		return Gzip
	}
	return compressionOf(f.name)
}

// openText fails if a version is given and the file has another.
func (f *finder) openText(ctx context.Context, name, version string, from encoding.Encoding) (*text, error) {
	file, err := f.pin(ctx, name, version)
	if err != nil {
		return nil, err
	}
	compression := file.compression()
	switch {
	case !file.info.Mode().IsRegular():
		return pipeText(file.info, func(w io.Writer) error {
			return copyPlain(ctx, local{}, name, func(plain io.Reader) error { return copyText(w, plain, from) })
		}), nil
	case compression != "" && file.info.Size() == 0:
		return nil, errors.Join(fmt.Errorf("%s: %w", name, errCutShort), file.Close())
	case compression == "" && from == nil:
		if same, err := decodesToItself(file); err != nil {
			return nil, errors.Join(err, file.Close())
		} else if same {
			t := &text{Reader: file, info: file.info, version: file.version, seeker: file, size: file.info.Size(), close: file.Close}
			if _, isLocal := file.openFile.(*os.File); isLocal {
				t.local = file
			}
			return t, nil
		}
	}
	plain, err := decompress(file, compression)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, explainRead(err)), file.Close())
	}
	return &text{Reader: decode(plain, from), info: file.info, version: file.version, close: func() error {
		_ = plain.Close() // It repeats the error of the last read.
		return file.Close()
	}}, nil
}

// decodesToItself reports whether a file has no byte order mark, so that a reader can begin in the middle.
func decodesToItself(file io.ReadSeeker) (bool, error) {
	head, err := io.ReadAll(io.LimitReader(file, 3))
	if err != nil {
		return false, err
	}
	_, err = file.Seek(0, io.SeekStart)
	marked := string(head) == "\ufeff" || bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	return !marked, err
}

func copyText(to io.Writer, plain io.Reader, from encoding.Encoding) error {
	_, err := io.Copy(to, decode(plain, from))
	return err
}

// copyPlain calls use with the decompressed bytes of a file.
func copyPlain(ctx context.Context, system fileSystem, name string, use func(io.Reader) error) error {
	info, err := system.Stat(ctx, name)
	if err != nil {
		return err
	}
	file, err := system.Open(ctx, name, info)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	plain, err := decompress(file, compressionOf(name))
	if err != nil {
		return err
	}
	defer plain.Close() //nolint:errcheck // It repeats the error of the last read.
	return use(plain)
}

var errCutShort = errors.New("the compressed file is cut short")

func explainRead(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) && !errors.As(err, new(*fs.PathError)) {
		return errCutShort
	}
	return err
}

// errNotYet is what reading a pipe gives while it is empty.
var errNotYet = errors.New("no input is at hand")

// pipe is input that can be read without waiting. A read of standard input cannot be interrupted, so
// the goroutine that fills a closed pipe ends only with the next input.
type pipe struct {
	chunks chan []byte
	closed chan struct{}
	// err is set before chunks is closed.
	err   error
	chunk []byte
}

func pipeText(info fs.FileInfo, fill func(io.Writer) error) *text {
	p := &pipe{chunks: make(chan []byte, 64), closed: make(chan struct{})}
	go func() {
		defer close(p.chunks)
		p.err = fill(p)
		if p.err == nil {
			p.err = io.EOF
		}
	}()
	return &text{Reader: p, info: info, pipe: p, close: func() error {
		close(p.closed)
		return nil
	}}
}

func (p *pipe) Write(data []byte) (int, error) {
	select {
	case p.chunks <- bytes.Clone(data):
		return len(data), nil
	case <-p.closed:
		return 0, io.ErrClosedPipe
	}
}

func (p *pipe) Read(into []byte) (int, error) {
	if len(p.chunk) == 0 {
		select {
		case chunk, open := <-p.chunks:
			if !open {
				return 0, p.err
			}
			p.chunk = chunk
		default:
			return 0, errNotYet
		}
	}
	n := copy(into, p.chunk)
	p.chunk = p.chunk[n:]
	return n, nil
}

// wait, after errNotYet, returns when there is more to read.
func (p *pipe) wait(ctx context.Context) error {
	select {
	case p.chunk = <-p.chunks:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
