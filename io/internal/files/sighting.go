package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// trace is what is known of a watched file at one time. Its text is a split. A file's first trace has its rows. The later
// ones are notes without rows, by which a checkpoint remembers that the file has been moved, touched or removed.
type trace struct {
	name string
	// The edition is zero in a split of format version 1, which is only a name.
	edition
	sample
	modified, rank int64
	// birth stays the same when the file is renamed or written to. It is 0 if it is unknown.
	birth uint64
	gone  bool
	// serial counts a file's notes, and split is its first trace.
	serial int
	split  string
}

// traceFormat starts as no name does.
const traceFormat = "\x00%q " + editionFormat + " %d %d %x %t %d %q %d-%d-%x-%x"

func (t trace) String() string {
	return fmt.Sprintf(traceFormat, t.name, t.size, t.sum, t.stamp, t.modified, t.rank, t.birth, t.gone, t.serial, t.split, t.tail, t.end, t.check, t.head)
}

func parseTrace(split string) (t trace) {
	if fields, _ := fmt.Sscanf(split, traceFormat, &t.name, &t.size, &t.sum, &t.stamp, &t.modified, &t.rank, &t.birth, &t.gone, &t.serial, &t.split,
		&t.tail, &t.end, &t.check, &t.head); fields == 0 {
		t = trace{name: split}
	}
	if t.serial == 0 {
		t.split = split
	}
	return t
}

// sighting is a file that has been taken, as it was last seen.
type sighting struct {
	trace
	// at is when a listing last found it, and missed when the first one since did not.
	at, missed time.Time
	// restored says that it is from a checkpoint, and present that the listing under way has found it.
	restored, present bool
}

// candidate is a file of a listing.
type candidate struct {
	found
	trace trace
	// settling says that the file may still be being written, and summed that its trace has a sum.
	settling, summed bool
	// is, if set, is the file that it was taken as.
	is *sighting
}

// recognize finds the files that have been taken among the candidates, and returns the others. A sighting that is not
// there as it was is looked for by its birth, its name, its bytes and its rows, and [watcher.same] decides on what that finds.
func (w *watcher) recognize(ctx context.Context, rest []*candidate) (_ []*candidate, err error) {
	pair := func(keyOf func(*trace) trace, same func(context.Context, *candidate, *sighting) (bool, error)) {
		if len(rest) == 0 || err != nil {
			return
		}
		index := make(map[trace][]*sighting)
		for _, s := range w.taken {
			// Only its birth can tell that a file has come back.
			if k := keyOf(&s.trace); !s.present && k != (trace{}) && (!s.gone || k.birth != 0) {
				index[k] = append(index[k], s)
			}
		}
		rest = slices.DeleteFunc(rest, func(c *candidate) (is bool) {
			k := keyOf(&c.trace)
			left := index[k]
			for ; !is && len(left) > 0 && err == nil; left = left[1:] {
				if s := left[0]; !s.present {
					is, err = same(ctx, c, s)
					if is {
						c.is, s.present = s, true
					}
				}
			}
			// Both log and log.gz get to try a name. Any number of files may share another key, so there each sighting is tried once.
			if k.name == "" && len(index[k]) > 0 {
				index[k] = left
			}
			return is
		})
	}
	pair(func(t *trace) trace { return trace{name: t.name, edition: edition{stamp: t.stamp}} },
		func(context.Context, *candidate, *sighting) (bool, error) { return true, nil })
	missed := map[int64]bool{}
	for _, s := range w.taken {
		if !s.present {
			missed[s.size] = true
		}
	}
	err = forEach(ctx, maxRequests, rest, func(ctx context.Context, c *candidate) error { return w.inspect(ctx, c, missed[c.trace.size]) })
	pair(func(t *trace) trace { return trace{birth: t.birth} }, w.same)
	pair(func(t *trace) trace { return trace{name: plainName(t.name)} }, w.same)
	pair(func(t *trace) trace { return trace{edition: t.content(), modified: t.modified} }, w.same)
	pair(func(t *trace) trace { return trace{edition: t.content()} }, w.same)
	pair(func(t *trace) trace { return trace{sample: t.sample} }, w.same)
	pair(func(t *trace) trace { return trace{sample: sample{head: t.head}} }, w.same)
	// A file that is being written under an old name may yet turn out to be a copy.
	pair(func(t *trace) trace { return trace{name: plainName(t.name)} },
		func(_ context.Context, c *candidate, _ *sighting) (bool, error) { return c.settling, nil })
	return rest, err
}

// inspect completes the trace of a candidate. One that is settling is summed only if it may be a file that is missed.
func (w *watcher) inspect(ctx context.Context, c *candidate, missed bool) (err error) {
	t, file := &c.trace, &pinnedFile{edition: c.trace.edition}
	if !IsURL(c.name) {
		t.birth = hashOf(cmp.Or(birthOf(c.name), fmt.Sprint(c.realPath, t.modified)))
	}
	switch {
	case c.settling && !missed:
		return nil
	case IsURL(c.name):
		file.sum, err = file.sumAt(c.info, t.size)
	default:
		file, err = w.finder.peek(ctx, c.name, "")
	}
	c.summed = err == nil && file.stamp == t.stamp
	if !c.summed {
		c.settling = true // It has changed since it was listed.
		return unlessMissing(err)
	}
	t.sum = file.sum
	t.sample, err = w.sampleOf(ctx, *t, sample{})
	return err
}

// same reports whether a candidate is the file of a sighting, which then follows it. One that has the sighting's rows and
// may have others to read is an error, since taking it would repeat rows and passing over it could lose some.
func (w *watcher) same(ctx context.Context, c *candidate, s *sighting) (bool, error) {
	now, doubt := c.trace, ""
	now.rank, now.serial, now.split = cmp.Or(s.rank, now.modified), s.serial+1, s.split
	switch {
	case s.edition == edition{} && !c.summed:
		return true, nil
	case s.edition == edition{}:
	case !c.summed && now.size <= s.size:
		return false, nil
	case now.content() == s.content() || s.isWhole() && now.sample == s.sample:
		// Objects have no births, so they are never in doubt: a copy is the only way to move one.
		if plainName(now.name) != plainName(s.name) && now.birth != s.birth && now.modified != s.modified {
			doubt = "has the rows of " + s.name + ", which has just gone, so it may be that file or a new one; if it is new, take it " +
				"out and put it back once the job runs again; if not, remove it, and move files with mv, which keeps their time"
		}
	// gzip and zstd give their output the time of the file that they remove.
	case c.summed && now.modified == s.modified && now.name != s.name && plainName(now.name) == plainName(s.name):
	default:
		if repeats, err := w.repeats(ctx, c, s); !repeats {
			return false, err
		}
		now.size, now.sum, now.sample = s.size, s.sum, s.sample
		doubt = "has grown or has been written anew since it was taken as " + s.name + ", and starts with the same rows; give any new rows a file of " +
			"their own and remove this one, and write each file under a name that ends in .tmp until it is complete"
	}
	switch {
	case doubt == "":
	case s.isWhole() && w.noRowsBefore(ctx, c.name, s.end):
		return false, nil
	case w.lenient:
		slog.Warn("a watched file has rows that were taken before, and any others may be left out", "file", c.name)
	default:
		return false, fmt.Errorf("the watched file %s %s; or %s", c.name, doubt, ignoreChangesHint)
	}
	s.trace = now
	return true, nil
}

// repeats reports whether a candidate with other bytes than a sighting starts with its rows.
func (w *watcher) repeats(ctx context.Context, c *candidate, s *sighting) (bool, error) {
	if _, err := w.finder.peek(ctx, c.name, s.edition.String()); !errors.Is(err, ErrReplaced) {
		return err == nil, err
	}
	// Plain text with other bytes has other rows, unless it is longer.
	plain := !w.finder.binary && compressionOf(c.name)+compressionOf(s.name) == ""
	if c.settling || s.sample == (sample{}) || plain && c.trace.size <= s.size {
		return false, nil
	}
	now, err := w.sampleOf(ctx, c.trace, s.sample)
	return now == s.sample, err
}
