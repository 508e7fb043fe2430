package files

import (
	"context"
	"fmt"
	"io"

	"github.com/penstock-go/penstock/internal/engine/source"
	"github.com/penstock-go/penstock/sdk"
)

// planned is the position of a planner.
type planned struct {
	// Given counts the splits of the file of the [bookmark] in Version. In format version 1 it counted
	// those of all files, and Version was that of the last one.
	Given   int
	Version string
}

// planner cuts files into splits, each of which has the version that its file had then.
type planner struct {
	*input
	*sequence
	// start is where the file's next split begins, and given counts those before it.
	start int64
	given int
	// cursor, if set, is in the text of the file, and ends are those of the splits to come of its [Rows].
	cursor *cursor
	ends   []int64
	// from is where the planner was opened, and skip counts the splits that are still to be passed to get there.
	from planned
	skip int
}

// planFile plans one file of a list.
func (in *input) planFile(_ context.Context, file split, from planned) (sdk.Reader[planned, split], error) {
	mark := bookmark{name: file.Name, rank: file.Rank}
	if from.Given > 0 {
		mark.version = parseBookmark("", from.Version).version
	}
	return &planner{input: in, sequence: &sequence{bookmark: mark}, from: from, skip: from.Given}, nil
}

// planPattern plans all the files of a pattern.
func (in *input) planPattern(ctx context.Context, pattern string, from planned) (sdk.Reader[planned, split], error) {
	var mark bookmark
	if from != (planned{}) {
		mark = parseBookmark("", from.Version)
	}
	if mark.name == "" {
		mark.version = "" // It is that of a later file.
	}
	files, err := in.sequenceAt(ctx, []string{pattern}, mark)
	return &planner{input: in, sequence: files, from: from, skip: from.Given}, in.advise(err)
}

func (p *planner) Read(ctx context.Context, fetch *sdk.Fetch[split]) error {
	// Text may grow, and then its time of modification says nothing about its old bytes.
	if p.version == "" && p.OpenRows != nil && (*source.Fetch)(fetch).Volatile() {
		p.version = glance
	}
	end, err := p.nextEnd(ctx)
	if err != nil {
		return p.advise(err)
	}
	next := p.current()
	next.Start, next.End = p.start, end
	p.start, p.given, p.skip = end, p.given+1, p.skip-1
	switch {
	case p.skip < 0:
		fetch.Add(next)
	case p.skip == 0:
		_, err = p.peek(ctx, p.name, parseBookmark("", p.from.Version).version)
	case end == endOfFile && len(p.files) < 2:
		err = fmt.Errorf("%s: %w", p.name, ErrReplaced)
	}
	if err != nil || end < endOfFile {
		return p.advise(err)
	}
	p.version = "" // The splits that have been given look after their own versions.
	if !p.next() {
		return io.EOF
	}
	p.start, p.given = 0, 0
	return p.Close()
}

// nextEnd returns the end of the split that begins at start. Where records may span lines, only a
// pass from the top can tell where one ends; it costs far less than parsing them.
func (p *planner) nextEnd(ctx context.Context) (int64, error) {
	if p.start == 0 {
		if whole, err := p.begin(ctx); whole || err != nil {
			return endOfFile, err
		}
	}
	if p.OpenRows != nil {
		end := p.ends[0]
		p.ends = p.ends[1:]
		return end, nil
	}
	c, end := p.cursor, p.start+p.SplitBytes
	if c.text.seeker == nil || end >= c.text.size {
		return endOfFile, nil
	}
	err := c.passTop()
	for err == nil && c.parser.Framer != nil && c.scanner.offset < end {
		c.batch.Reset()
		if !c.placed || !c.scanner.plainLines(c.parser.Framer, &c.batch.Records, maxBatchRecords, end) {
			_, err = c.next()
		}
	}
	switch {
	case atEnd(err):
		return endOfFile, nil
	case err != nil:
		return 0, c.fail(ctx, err)
	}
	return max(end, c.scanner.offset), nil
}

// begin settles the version of the file, and opens it unless it is one split.
func (p *planner) begin(ctx context.Context) (whole bool, _ error) {
	if p.anyBytes {
		return true, nil
	}
	file, err := p.peek(ctx, p.name, p.version)
	if err != nil {
		return false, err
	}
	p.version = file.version
	switch {
	case !file.info.Mode().IsRegular() || file.info.Size() <= p.SplitBytes:
		return true, nil
	case p.OpenRows != nil:
		p.ends, err = p.cutRows(ctx, p.current())
	default:
		p.cursor, err = p.openCursor(ctx, p.current())
	}
	return false, err
}

func (p *planner) Position() planned {
	if p.skip > 0 {
		return p.from
	}
	return planned{p.given, p.String()}
}

func (p *planner) Close() (err error) {
	if p.cursor != nil {
		err, p.cursor = p.cursor.Close(), nil
	}
	return err
}
