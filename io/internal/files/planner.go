package files

import (
	"context"
	"io"

	"github.com/penstock-go/penstock/sdk"
)

// planner cuts the files of a pattern into splits. Its position is the number of splits given.
type planner[T any] struct {
	*input[T]
	names []string
	// cursor, if set, is in names[0], whose next split begins at start.
	cursor        *cursor[T]
	start, rank   int64
	given, resume int
}

func (in *input[T]) newPlanner(_ context.Context, pattern string, from int) (sdk.Reader[int, split], error) {
	names, err := in.sinks.matchAll([]string{pattern})
	return &planner[T]{input: in, names: names, resume: from}, err
}

func (p *planner[T]) Read(ctx context.Context, fetch *sdk.Fetch[split]) error {
	end, err := p.nextEnd(ctx)
	if err != nil {
		return err
	}
	if p.given++; p.given > p.resume {
		fetch.Add(split{Name: p.names[0], Start: p.start, End: end, Rank: p.rank})
	}
	if p.start = end; end < endOfFile {
		return nil
	}
	p.names, p.start, p.rank = p.names[1:], 0, p.rank+1
	if err := p.Close(); err != nil || len(p.names) > 0 {
		return err
	}
	return io.EOF
}

// nextEnd returns the end of the split that begins at start. Where records may span lines, only a
// pass from the top can tell where one ends; it costs far less than parsing them.
func (p *planner[T]) nextEnd(ctx context.Context) (int64, error) {
	if p.cursor == nil {
		info, err := stat(p.names[0])
		if err != nil || !info.Mode().IsRegular() || info.Size() <= p.SplitBytes {
			return endOfFile, err
		}
		if p.cursor, err = p.open(wholeFile(p.names[0], p.rank)); err != nil {
			return 0, err
		}
	}
	c, end := p.cursor, p.start+p.SplitBytes
	if c.text.seeker == nil || end >= c.text.size {
		return endOfFile, nil
	}
	err := c.passTop()
	for err == nil && c.parser.Framer != nil && c.scanner.offset < end {
		_, err = c.next()
	}
	switch {
	case atEnd(err):
		return endOfFile, nil
	case err != nil:
		return 0, c.fail(ctx, err)
	}
	return max(end, c.scanner.offset), nil
}

func (p *planner[T]) Position() int { return max(p.given, p.resume) }

func (p *planner[T]) Close() error {
	c := p.cursor
	if c == nil {
		return nil
	}
	p.cursor = nil
	return c.text.close()
}
