package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/sdk"
)

// Partition is an option that adds a level of folders, each for the rows with one value of a column.
type Partition struct {
	Column string
	// Elem is the type of the rows that Append takes.
	Elem reflect.Type
	// Append appends a row's value, or reports that it is NULL. It is called concurrently.
	Append func(text []byte, row mem.Pointer) (_ []byte, null bool)
}

// OptionName implements sdk.Option.
func (Partition) OptionName() string { return "PartitionBy" }

func takePartitions(p *sdk.Pipeline, elem reflect.Type, opts []sdk.Option) ([]Partition, []sdk.Option) {
	partitions, opts := sdk.TakeOptions[Partition](opts)
	for i, partition := range partitions {
		switch {
		case partition.Elem != elem:
			p.Errorf("the function of PartitionBy must take a %v, as the step writes those", elem)
		case partition.Column == "" || len(folderPrefix(partition.Column)+nullFolder) > maxFolderBytes:
			p.Errorf("the name %.40q of a partition column is empty or too long for a folder", partition.Column)
		case slices.ContainsFunc(partitions[:i], func(other Partition) bool { return strings.EqualFold(other.Column, partition.Column) }):
			p.Errorf("the output is partitioned by %q twice", partition.Column)
		}
	}
	return partitions, opts
}

// folderFunc returns the folders of a row, each with a slash after it. They are valid until the next call.
type folderFunc func(row mem.Pointer) ([]byte, error)

// newFolderFunc returns nil if there are no partitions.
func newFolderFunc(partitions []Partition) folderFunc {
	if len(partitions) == 0 {
		return nil
	}
	var prefixes []string
	for _, partition := range partitions {
		prefixes = append(prefixes, folderPrefix(partition.Column))
	}
	var folders, value []byte
	return func(row mem.Pointer) (_ []byte, err error) {
		folders = folders[:0]
		for i := 0; i < len(partitions) && err == nil; i++ {
			var null bool
			value, null = partitions[i].Append(value[:0], row)
			folders, err = appendFolder(folders, prefixes[i], value, null)
		}
		return folders, err
	}
}

// inPartition reports whether all the folders of a relative name, if it has any, are those of a partition.
func inPartition(name string) bool {
	parts := strings.Split(name, "/")
	return filepath.IsLocal(name) && !slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool { return !strings.Contains(part, "=") })
}

// A marker is an empty hidden file which says that an output has had the folders of a column. It tells a later run, with any
// partitions or none, where to look for the files that it replaces. Other folders may be the output of another program.
const markerSuffix = "partitions"

func (o *output) markerPrefix() string { return "." + o.base + o.Suffix + "." }

func (o *output) markerName(folderPrefix string) string {
	return o.markerPrefix() + folderPrefix + markerSuffix
}

// markedAmong returns the [folderPrefix] of each of the output's markers among names.
func (o *output) markedAmong(names []string) (prefixes []string) {
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, o.markerPrefix()); ok && strings.HasSuffix(rest, "="+markerSuffix) {
			prefixes = append(prefixes, strings.TrimSuffix(rest, markerSuffix))
		}
	}
	return prefixes
}

// mark saves the markers of shards that are about to be published. No later run replaces those of one that appends.
func (o *output) mark(ctx context.Context, shards []*shard) error {
	marked := map[string]bool{}
	for _, s := range shards {
		prefix := s.folder[:strings.IndexByte(s.folder, '=')+1]
		if prefix == "" || marked[prefix] || o.appended {
			continue
		}
		marked[prefix] = true
		name := o.path(o.markerName(prefix))
		_, err := o.system.Stat(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			err = o.save(ctx, s.draft+"m", name, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listAll returns the names in the output's folder and in its partitions.
func (o *output) listAll(ctx context.Context) ([]string, error) {
	names, err := o.system.List(ctx, o.dir)
	if err != nil {
		return nil, err
	}
	for _, prefix := range slices.Compact(slices.Sorted(slices.Values(append(o.markedAmong(names), o.folderPrefix)))) {
		if prefix != "" {
			below, err := o.system.ListPartitions(ctx, o.dir, prefix)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		}
	}
	return names, nil
}

// removeEmptyFolders removes the folders of names if nothing is left in them. A store has no folders.
func (o *output) removeEmptyFolders(names []string) {
	for _, name := range names {
		for dir := path.Dir(name); dir != "." && !IsURL(o.dir) && !isLink(o.path(dir)) && os.Remove(o.path(dir)) == nil; {
			dir = path.Dir(dir)
		}
	}
}

// unmark removes the markers of columns that a bounded run has not written, once their files are gone.
func (o *output) unmark(ctx context.Context, names []string, shards []*shard) error {
	for _, prefix := range o.markedAmong(names) {
		if !slices.ContainsFunc(shards, func(s *shard) bool { return strings.HasPrefix(s.folder, prefix) }) {
			if err := o.system.Remove(ctx, o.path(o.markerName(prefix))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l local) ListPartitions(ctx context.Context, dir, prefix string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unlessMissing(err)
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !strings.HasPrefix(name, prefix):
		case !entry.IsDir():
			names = append(names, name)
		case strings.Contains(name, "="):
			below, err := l.ListPartitions(ctx, filepath.Join(dir, name), "")
			if err != nil {
				return nil, err
			}
			for _, inner := range below {
				names = append(names, name+"/"+inner)
			}
		}
	}
	return names, ctx.Err()
}

func (o objects) ListPartitions(ctx context.Context, dir, prefix string) (names []string, _ error) {
	listed, err := o.list(ctx, dir+"/"+prefix, true)
	_, root := splitURL(dir + "/")
	for _, object := range listed {
		if name := strings.TrimPrefix(object.Key, root); inPartition(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// renameMakingFolders tries several times, since another output may remove a folder while that is empty.
func renameMakingFolders(from, to string) error {
	err := os.Rename(from, to)
	for tries := 0; tries < 8 && errors.Is(err, fs.ErrNotExist); tries++ {
		if _, err := os.Lstat(from); err != nil {
			return err
		}
		if err = os.MkdirAll(filepath.Dir(to), 0o777); err == nil { //nolint:gosec // The user's umask decides who may read it.
			err = os.Rename(from, to)
		}
	}
	return err
}

// checkFoldersApart refuses partitions that differ only in case where the file system takes them for one, so that their files would replace each other.
func (o *output) checkFoldersApart(folders []string) error {
	byFold := map[string]string{}
	for _, folder := range folders {
		fold := strings.ToLower(folder)
		other, taken := byFold[fold]
		byFold[fold] = folder
		if !taken || IsURL(o.dir) {
			continue
		}
		if err := os.MkdirAll(o.path(folder), 0o777); err != nil { //nolint:gosec // The user's umask decides who may read it.
			return err
		}
		a, errA := os.Stat(o.path(folder))
		if b, errB := os.Stat(o.path(other)); errA == nil && errB == nil && os.SameFile(a, b) {
			return fmt.Errorf("%s and %s are one folder on this file system; partition by the value in lower case", o.path(folder), o.path(other))
		}
	}
	return nil
}
