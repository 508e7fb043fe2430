package files

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"regexp"
	"strconv"
)

// edition is a watched file with the content that it had when it was taken.
type edition struct {
	name string
	// content is equal for files with the same bytes. It is empty in a split of format version 1, which is only a name.
	content string
	// modified tells a file from an earlier one that had the same name and content.
	modified int64
}

// gone is the content of an edition without rows, by which a checkpoint remembers that a listing has missed the file.
const gone = "gone"

// split returns the edition as checkpoints hold it.
func (e edition) split() string {
	if e.content == "" {
		return e.name
	}
	return fmt.Sprintf("%s (content %s, modified %d)", e.name, e.content, e.modified)
}

var editionPattern = regexp.MustCompile(`(?s)^(.*) \(content (gone|\d+-[0-9a-f]{8}), modified (-?\d+)\)$`)

func editionOf(split string) edition {
	parts := editionPattern.FindStringSubmatch(split)
	if parts == nil {
		return edition{name: split}
	}
	modified, _ := strconv.ParseInt(parts[3], 10, 64) // It was printed from an int64.
	return edition{parts[1], parts[2], modified}
}

// sampleBytes are read from each end of a file to tell whether its content has changed.
const sampleBytes = 64 << 10

// contentOf returns a file's size with a checksum of its ends or, for an object, of its version.
func contentOf(ctx context.Context, name string, info fs.FileInfo) (string, error) {
	sum := crc32.NewIEEE()
	_, _ = io.WriteString(sum, versionOf(info)) // A hash never fails.
	if !IsURL(name) && info.Mode().IsRegular() {
		file, err := local{}.Open(ctx, name, info)
		if err != nil {
			return "", err
		}
		defer file.Close() //nolint:errcheck // It was only read.
		ends := io.MultiReader(io.NewSectionReader(file, 0, sampleBytes), io.NewSectionReader(file, max(info.Size()-sampleBytes, sampleBytes), sampleBytes))
		if _, err := io.Copy(sum, ends); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%d-%08x", info.Size(), sum.Sum32()), nil
}
