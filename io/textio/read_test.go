package textio_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/testing/proptest"
	"github.com/penstock-go/penstock/io/fileio"
	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/textio"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/sdktest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func numbers(p *sdk.Pipeline, pattern string, opts ...sdk.Option) sdk.PCollection[int] {
	return textio.Parse(p, pattern, strconv.Atoi, opts...)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "café\n\n two words \n"
	want := []string{"café", "", " two words "}
	for name, content := range map[string]string{
		"clean":                    clean,
		"crlf":                     strings.ReplaceAll(clean, "\n", "\r\n"),
		"cr":                       strings.ReplaceAll(clean, "\n", "\r"),
		"mixed":                    "café\r\n\r two words \n",
		"no final newline":         strings.TrimSuffix(clean, "\n"),
		"bom":                      "\ufeff" + clean,
		"utf-16":                   filetest.UTF16(clean),
		"bom.GZ":                   filetest.Gzip("\ufeff" + clean),
		"appended.gz":              filetest.Gzip(clean[:4]) + filetest.Gzip(clean[4:]),
		"files [copy 2] (é)/{a}.x": clean,
	} {
		t.Run(name, func(t *testing.T) {
			path := filetest.Save(t, t.TempDir(), name, content)
			filetest.Want(t, want, textio.Read, path)
			filetest.Want(t, want, textio.Read, path, fileio.SplitBytes(1))
		})
	}
	latin := filetest.Save(t, t.TempDir(), "latin", "caf\xe9")
	filetest.Want(t, []string{"café"}, textio.Read, latin, fileio.Encoding(charmap.Windows1252))
	filetest.Want(t, []string{"caf\xe9"}, textio.Read, latin)
}

func TestSplitsAndWorkersDoNotShow(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOf(rapid.StringMatching(`[a é]{0,9}`)).Draw(t, "lines")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "ending")
		var text string
		for _, line := range lines {
			text += line + ending
		}
		path, skip := filetest.Save(t, dir, "text", text), rapid.IntRange(0, 2).Draw(t, "skip")
		size := rapid.Int64Range(1, 30).Draw(t, "split")
		if _, err := sdktest.Check(proptest.Context(t), proptest.Runner(t), func(p *sdk.Pipeline) {
			sdktest.Equal(textio.Read(p, path, fileio.SplitBytes(size), fileio.SkipLines(skip)), lines[min(skip, len(lines)):]...)
		}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestPatterns(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.txt", "b.log", "sub/c.txt", ".d.txt", ".git/e.txt"} {
		filetest.Save(t, dir, name, name)
	}
	for pattern, want := range map[string][]string{
		"":            {"a.txt", "b.log", "sub/c.txt"},
		"*.txt":       {"a.txt"},
		"**/*.txt":    {"a.txt", "sub/c.txt"},
		"?.{txt,log}": {"a.txt", "b.log"},
		".d.txt":      {".d.txt"},
	} {
		filetest.Want(t, want, textio.Read, filepath.Join(dir, pattern))
	}
	filetest.Want(t, []string{"b.log", "a.txt"}, textio.Read, dir+"/b.log", fileio.Also(dir+"/*.*"))
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdktest.Equal(textio.ReadEach(sdk.Create(p, []string{dir + "/*.log", dir + "/sub"})), "b.log", "sub/c.txt")
	})
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	packed := filetest.Gzip(strings.Repeat("line\n", 100))
	good := filetest.Save(t, dir, "good", "1234\n12345\r\n123456\n")
	for _, c := range []struct {
		pattern, says string
		opts          []sdk.Option
	}{
		{dir + "/*.csv", "no files match", nil},
		{dir + "/*.csv", "no files match", []sdk.Option{fileio.Replay()}},
		{good, "no files match", []sdk.Option{fileio.Also(dir + "/*.csv")}},
		{t.TempDir(), "no files match", nil},
		{dir + "/absent", "absent", nil},
		{dir + "/[", "syntax error in pattern", nil},
		{"", "the name of the input is empty", nil},
		{"gs://bucket/a", "give gcsio.Store()", nil},
		{filetest.Save(t, dir, "cut.gz", packed[:len(packed)-9]), "cut short", nil},
		{filetest.Save(t, dir, "empty.zst", ""), "cut short", nil},
		{filetest.Save(t, dir, "plain.gz", "not compressed"), "plain.gz: gzip: invalid header", nil},
		{good, "good:3: the record is longer than 5 bytes", []sdk.Option{fileio.MaxRecordBytes(5), fileio.SplitBytes(7)}},
		{good, "must be positive", []sdk.Option{fileio.SplitBytes(0)}},
		{good, "Shards does not apply", []sdk.Option{fileio.Shards(2)}},
	} {
		_, err := filetest.Read(textio.Read, c.pattern, c.opts...)
		filetest.Says(t, err, c.says)
	}
}

func TestTheDefaultLimitIs64MiB(t *testing.T) {
	path := filetest.Save(t, t.TempDir(), "sparse", "")
	if err := os.Truncate(path, 65<<20); err != nil {
		t.Fatal(err)
	}
	_, err := filetest.Read(textio.Read, path)
	filetest.Says(t, err, "sparse:1: the record is longer than 67108864 bytes")
}

func TestBadLinesAreNamedByTheirNumberInAnySplit(t *testing.T) {
	// The blank lines take the last bad one past a stride of the line counter.
	path := filetest.Save(t, t.TempDir(), "n", "1\r\nx\r\n"+strings.Repeat(strings.Repeat(" ", 999)+"\r\n", 2500)+"2\ry\n3")
	for _, size := range []int64{70_001, 1 << 20, 1 << 30} {
		filetest.WantLetters(t, []int{1, 2, 3}, []string{"n:2 x", "n:2504 y"}, numbers, path, fileio.SplitBytes(size))
	}
	_, err := filetest.Read(numbers, path)
	if filetest.Says(t, err, "n:2: "); !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("%v does not wrap the error of the function", err)
	}
}

func TestReplayGivesEachFileItsOwnWatermark(t *testing.T) {
	dir := t.TempDir()
	filetest.Save(t, dir, "1", "10\n50\n35\n")
	filetest.Save(t, dir, "2.gz", filetest.Gzip("20\n60\n"))
	var rows sdktest.Collector[int]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		rows.Collect(numbers(p, dir, fileio.Replay(), sdk.EventTime(func(n int) time.Time { return time.UnixMilli(int64(n)) }, 10*time.Millisecond)))
	})
	var got []string
	for _, row := range rows.Stamped() {
		got = append(got, fmt.Sprintf("%d due %d", row.Stamp.Time, row.Stamp.Due))
	}
	slices.Sort(got)
	filetest.Same(t, []string{"10 due 10", "20 due 20", "35 due 40", "50 due 50", "60 due 60"}, got)
	filetest.Want(t, []int{10, 50, 35, 20, 60}, numbers, dir, fileio.ReplayAt(2000))
}

// start runs a stream until the test ends, and returns what waits for its lines.
func start(t *testing.T, pattern string, opts ...sdk.Option) (await func(want ...string)) {
	var lines sdktest.Collector[string]
	ctx, cancel := context.WithCancel(proptest.Context(t))
	job, err := direct.New().Start(ctx, func(p *sdk.Pipeline) { lines.Collect(textio.Read(p, pattern, opts...)) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		if _, err := job.Wait(); !errors.Is(err, context.Canceled) {
			t.Errorf("the stream ended with %v", err)
		}
	})
	return func(want ...string) {
		t.Helper()
		filetest.Same(t, nil, lines.Wait(ctx, len(want)))
		filetest.Same(t, want, lines.Values())
	}
}

func TestWatchReadsEachNewFileOnce(t *testing.T) {
	dir := t.TempDir()
	await := start(t, dir, fileio.Watch(time.Millisecond))
	var want []string
	for _, name := range []string{"b", "a", "c"} {
		if err := os.Rename(filetest.Save(t, dir, name+".tmp", name), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		want = append(want, name)
		await(want...)
	}
}

func pipeToStdin(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	stdin := os.Stdin
	os.Stdin = r
	t.Cleanup(func() { os.Stdin, _, _ = stdin, w.Close(), r.Close() })
	return w
}

func TestStandardInput(t *testing.T) {
	w := pipeToStdin(t)
	_, err := w.WriteString("\ufeffa\r\nb")
	filetest.Same(t, nil, errors.Join(err, w.Close()))
	filetest.Want(t, []string{"a", "b"}, textio.Read, "-")
}

func TestStandardInputAsAStreamGivesLinesAsTheyCome(t *testing.T) {
	w := pipeToStdin(t)
	await := start(t, "-", fileio.Replay())
	var want []string
	for _, line := range []string{"first", "b"} {
		_, err := w.WriteString(line + "\n")
		filetest.Same(t, nil, err)
		want = append(want, line)
		await(want...)
	}
}
