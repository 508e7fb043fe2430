package files

import (
	"context"
	"errors"

	"github.com/penstock-go/penstock/sdk"
)

// maxSurveyed is how many files [Survey] opens.
const maxSurveyed = 8

// Survey shows a few of the files of a pattern, evenly spread and with the first and the last among them. It returns
// how many times larger all the files are than those. opts may have stores.
func Survey(ctx context.Context, pattern string, opts []sdk.Option, visit func(File) error) (scale float64, _ error) {
	f := &finder{sinks: new(sinks), binary: true}
	f.stores, _ = sdk.TakeOptions[*Store](opts)
	system, err := f.systemOf(pattern)
	if err != nil {
		return 0, err
	}
	matches, err := f.matchAll(ctx, []string{pattern}, false)
	if err != nil {
		return 0, err
	}
	var all, seen int64
	shown, count := 0, min(len(matches), maxSurveyed)
	for i, match := range matches {
		if match.info == nil || !match.info.Mode().IsRegular() {
			continue
		}
		all += match.info.Size()
		if i < shown*(len(matches)-1)/max(count-1, 1) {
			continue
		}
		file, err := system.Open(ctx, match.name, match.info)
		if err != nil {
			return 0, err
		}
		if err := errors.Join(visit(File{ReaderAt: file, Origin: Origin{File: match.name, Info: match.info}}), file.Close()); err != nil {
			return 0, err
		}
		shown, seen = shown+1, seen+match.info.Size()
	}
	return float64(all) / float64(max(seen, 1)), nil
}
