package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/penstock-go/penstock/runners/direct/internal/failstop"
)

const (
	formatVersion = 1

	headMagic      = "PENSHEAD"
	chunkMagic     = "PENSCHNK"
	savepointMagic = "PENSSAVE"

	endOfFrames = math.MaxUint64
)

var (
	bigEndian  = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCutShort = errors.New("it is cut short")
	errChecksum = errors.New("a checksum does not match")
	errMagic    = errors.New("it does not start as such a file does")
)

// versionError is a format version that this program does not know.
type versionError uint32

func (v versionError) Error() string {
	return fmt.Sprintf("has format version %d, and this program reads version %d: build it with a newer Penstock",
		uint32(v), formatVersion)
}

type frameWriter struct {
	out *bufio.Writer
	sum uint32
}

func (w *frameWriter) summed(data []byte) error {
	w.sum = crc32.Update(w.sum, castagnoli, data)
	if _, err := w.out.Write(data); err != nil {
		return err
	}
	return binary.Write(w.out, bigEndian, w.sum)
}

func (w *frameWriter) frame(payload []byte) error {
	if err := w.summed(bigEndian.AppendUint64(nil, uint64(len(payload)))); err != nil {
		return err
	}
	return w.summed(payload)
}

// writeFramed creates a file of the frames that fill writes. It may overwrite the payloads.
func writeFramed(disk vfs.FS, path, magic string, sync bool, fill func(*frameWriter) error) (err error) {
	file, err := disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w := &frameWriter{out: bufio.NewWriter(file)}
	if err := w.summed(bigEndian.AppendUint32([]byte(magic), formatVersion)); err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	if err := w.summed(bigEndian.AppendUint64(nil, endOfFrames)); err != nil {
		return err
	}
	if err := w.out.Flush(); err != nil || !sync {
		return err
	}
	return file.Sync()
}

type frameReader struct {
	in   io.Reader
	left uint64
	sum  uint32
	data []byte
}

// summed returns the next bytes, until the next call. With errChecksum it returns them too.
func (r *frameReader) summed(length uint64) ([]byte, error) {
	if length > r.left || r.left-length < crc32.Size {
		return nil, errCutShort
	}
	size := int(length) + crc32.Size
	r.left -= uint64(size)
	r.data = slices.Grow(r.data[:0], size)[:size]
	if _, err := io.ReadFull(r.in, r.data); err != nil {
		return nil, failstop.DiskError{Err: err}
	}
	data := r.data[:length]
	r.sum = crc32.Update(r.sum, castagnoli, data)
	if r.sum != bigEndian.Uint32(r.data[length:]) {
		return data, errChecksum
	}
	return data, nil
}

func (r *frameReader) header(magic string) error {
	header, err := r.summed(uint64(len(magic)) + 4)
	if header != nil && string(header[:len(magic)]) != magic {
		return errMagic
	}
	if err != nil {
		return err
	}
	if version := bigEndian.Uint32(header[len(magic):]); version != formatVersion {
		return versionError(version)
	}
	return nil
}

// readFramed visits the payloads of a file, each after its checksum has matched.
func readFramed(disk vfs.FS, path, magic string, visit func(payload []byte) error) error {
	file, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ErrNotExist
	} else if err != nil {
		return failstop.DiskError{Err: err}
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return failstop.DiskError{Err: err}
	}
	r := &frameReader{in: file, left: uint64(info.Size())}
	if err := r.header(magic); err != nil {
		return err
	}
	for {
		prefix, err := r.summed(8)
		if err != nil {
			return err
		}
		length := bigEndian.Uint64(prefix)
		if length == endOfFrames {
			break
		}
		payload, err := r.summed(length)
		if err != nil {
			return err
		}
		if err := visit(payload); err != nil {
			return err
		}
	}
	if r.left > 0 {
		return errors.New("it goes on after its end")
	}
	return nil
}
