package files

import (
	"context"
	"io"

	"github.com/penstock-go/penstock/sdk"
)

// planner cuts the files of a pattern into splits. Its position is the number of splits given.
type planner[T any] struct {
	*input[T]
	files []split
	// cursor, if set, is in files[0], whose next split begins at start.
	cursor        *cursor[T]
	start         int64
	given, resume int
}

func (in *input[T]) newPlanner(_ context.Context, pattern string, from int) (sdk.Reader[int, split], error) {
	files, err := in.wholeFiles([]string{pattern})
	return &planner[T]{input: in, files: files, resume: from}, err
}

func (p *planner[T]) Read(ctx context.Context, fetch *sdk.Fetch[split]) error {
	end, err := p.nextEnd(ctx)
	if err != nil {
		return err
	}
	if p.given++; p.given > p.resume {
		fetch.Add(split{Name: p.files[0].Name, Start: p.start, End: end, Rank: p.files[0].Rank})
	}
	if p.start = end; end < endOfFile {
		return nil
	}
	p.files, p.start = p.files[1:], 0
	if err := p.Close(); err != nil || len(p.files) > 0 {
		return err
	}
	return io.EOF
}

// nextEnd returns the end of the split that begins at start. Where records may span lines, only a
// pass from the top can tell where one ends; it costs far less than parsing them.
func (p *planner[T]) nextEnd(ctx context.Context) (int64, error) {
	if p.cursor == nil {
		info, err := stat(p.files[0].Name)
		if err != nil || !info.Mode().IsRegular() || info.Size() <= p.SplitBytes {
			return endOfFile, err
		}
		if p.cursor, err = p.open(p.files[0]); err != nil {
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
