package files

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/internal/format/naming"
)

// The names that Hive and Flink give the partition of NULL. The first is the one that is written.
const (
	nullFolder      = "__HIVE_DEFAULT_PARTITION__"
	flinkNullFolder = "__DEFAULT_PARTITION__"
)

// Folder is what a folder such as day=2024-03-01 says of all the rows below it.
type Folder struct {
	Column, Value string
	Null          bool
}

// IsNull reports whether the folder gives NULL. Where that cannot be text, so do nothing and the word, which older DuckDB writes.
func (f *Folder) IsNull(text bool) bool {
	return f.Null || !text && (f.Value == "" || strings.EqualFold(f.Value, "null"))
}

// Folders returns the columns that the file's path gives, the innermost first. A column of the file itself comes before them.
func (o *Origin) Folders() (folders []Folder) {
	parts := strings.Split(filepath.ToSlash(o.File), "/")
	for i := len(parts) - 2; i >= 0; i-- {
		if column, value, ok := strings.Cut(parts[i], "="); ok && column != "" {
			folders = append(folders, Folder{unescapeFolder(column), unescapeFolder(value), value == nullFolder || value == flinkNullFolder})
		}
	}
	return folders
}

// unescapeFolder leaves a percent sign that starts no escape, as Hive does.
func unescapeFolder(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// escapedInFolders marks the ASCII characters that Hive escapes.
var escapedInFolders = func() (escaped [utf8.RuneSelf]bool) {
	special := "\"#%'*/:=?\\\x7f{[]^"
	if runtime.GOOS == "windows" { // It also drops a dot from the end of a name.
		special += " <>|."
	}
	for c := range escaped {
		escaped[c] = c < ' ' || strings.ContainsRune(special, rune(c))
	}
	return escaped
}()

// appendEscaped also escapes bytes that are not UTF-8, which stores refuse in a key, and if asked the first character.
func appendEscaped(path, text []byte, first bool) []byte {
	for size := 0; len(text) > 0; text, first = text[size:], false {
		var r rune
		if r, size = utf8.DecodeRune(text); first || size == 1 && (r >= utf8.RuneSelf || escapedInFolders[r]) {
			const hex = "0123456789ABCDEF"
			path = append(path, '%', hex[text[0]>>4], hex[text[0]&15])
		} else {
			path = append(path, text[:size]...)
		}
	}
	return path
}

// folderPrefix starts the names of a column's folders. Readers would pass over one that started with a dot or an underscore.
func folderPrefix(column string) string {
	return string(appendEscaped(nil, []byte(column), strings.IndexAny(column, "._") == 0)) + "="
}

const (
	// maxFolderBytes is the longest name that common file systems take.
	maxFolderBytes = 255
	// maxPartitionBytes leaves room for a prefix and a file's name in the 1,024 bytes of a store's key.
	maxPartitionBytes = 768
)

// appendFolder appends the folder of a value and a slash to those above it. prefix is the column's [folderPrefix].
func appendFolder(path []byte, prefix string, value []byte, null bool) ([]byte, error) {
	start := len(path)
	path = append(path, prefix...)
	if null {
		path = append(path, nullFolder...)
	} else {
		path = appendEscaped(path, value[:min(len(value), 2*maxFolderBytes)], string(value) == nullFolder || string(value) == flinkNullFolder)
	}
	if len(path)-start > maxFolderBytes || len(path) > maxPartitionBytes {
		return path, fmt.Errorf("the value %.40q... of the partition column %q is too long: with its escapes, the name of a folder may have %d bytes, "+
			"and those of a partition %d together; partition by a part of the value, or by a hash", value, unescapeFolder(prefix[:len(prefix)-1]), maxFolderBytes, maxPartitionBytes)
	}
	return append(path, '/'), nil
}

// FoldersFor returns, for each column, the first of the folders that names it, or nil.
func FoldersFor(columns *naming.Names, folders []Folder) []*Folder {
	given := make([]*Folder, len(columns.List))
	for _, folder := range slices.Backward(folders) {
		if column, _ := columns.Find(folder.Column, 0); column >= 0 {
			given[column] = &folder
		}
	}
	return given
}
