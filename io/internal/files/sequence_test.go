package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
)

// planFrom checks the files that a planner gives if it is restored at a position, and again after each split.
func planFrom(t *testing.T, dir string, from planned, want ...string) {
	t.Helper()
	in := &input{ReadSettings: ReadSettings{SplitBytes: 100}, finder: finder{sinks: new(sinks)}}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		splits := sdk.ReadEach(sdk.Create(p, []string{dir}), sdk.Source[string, planned, split]{
			Open: func(context.Context, string, planned) (sdk.Reader[planned, split], error) {
				return &forgetful[planned, split]{at: from, open: func(ctx context.Context, from planned) (sdk.Reader[planned, split], error) {
					return in.planPattern(ctx, dir, from)
				}}, nil
			},
		})
		sdktest.Equal(transforms.Map(splits, func(s split) string { return fmt.Sprint(s.Rank, " ", filepath.Base(s.Name)) }), want...)
	}, direct.BatchSize(1))
}

func TestAJobOfFormatVersion1KeepsItsListOfFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"_SUCCESS", "part-1", "part-10", "part-2", "part-20", "part-3"} {
		filetest.Save(t, dir, name, "x")
	}
	planFrom(t, dir, planned{}, "0 part-1", "1 part-2", "2 part-3", "3 part-10", "4 part-20")
	planFrom(t, dir, planned{Given: 3}, "3 part-2", "4 part-20", "5 part-3")

	f, left := &finder{sinks: new(sinks)}, []string(nil)
	for at, more := (position{Name: filepath.Join(dir, "part-10")}), true; more; {
		files, err := f.sequenceAt(t.Context(), []string{dir}, parseBookmark(at.Name, at.Version))
		filetest.Same(t, nil, err)
		left, more = append(left, fmt.Sprint(files.rank, " ", filepath.Base(files.name))), files.next()
		at = position{Name: files.name, Version: files.String()}
	}
	filetest.Same(t, []string{"2 part-10", "3 part-2", "4 part-20", "5 part-3"}, left)
}

func TestOnlyRemovalIsAllowedBeforeABookmark(t *testing.T) {
	for name, refused := range map[string]bool{"1": true, "2": true, "3": false, "5": false, "6": false, "": false} {
		dir, f := t.TempDir(), &finder{sinks: new(sinks)}
		for _, name := range []string{"2", "3", "4", "5"} {
			filetest.Save(t, dir, name, name)
		}
		files, err := f.sequenceAt(t.Context(), []string{dir}, bookmark{})
		filetest.Same(t, nil, err)
		for range 2 {
			file, err := f.peek(t.Context(), files.name, "")
			filetest.Same(t, nil, err)
			files.version = file.version
			files.next()
		}
		filetest.Tick(t, dir)
		if name == "" {
			filetest.Same(t, nil, os.Remove(filepath.Join(dir, "2")))
		} else {
			filetest.Save(t, dir, name, "3")
		}
		again, err := f.sequenceAt(t.Context(), []string{dir}, files.bookmark)
		if refused {
			filetest.Says(t, err, "changed is "+filepath.Join(dir, name), "start the job anew")
			continue
		}
		filetest.Same(t, nil, err)
		filetest.Same(t, files.current(), again.current())
	}
}
