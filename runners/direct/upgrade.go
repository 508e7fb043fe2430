package direct

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/engine/lineage"
	"github.com/penstock-go/penstock/runners/direct/internal/checkpoint"
	"github.com/penstock-go/penstock/sdk/driver"
)

// upgrade fits a checkpoint to the program that starts from it. Nothing is stored unless all of it fits.
type upgrade struct {
	store *checkpoint.Store
	*manifest
	// old has the records that no holder has taken yet.
	old map[string]*saved
	// carried names the holders that go on from a record.
	carried map[string]bool
	// confirmed names the records that the user has moved to where they are.
	confirmed map[string]bool
	// dropped names those that the user has let go.
	dropped map[string]bool

	// changes has the rewritten entries, and unused the spaces to empty.
	changes *checkpoint.Changes
	unused  []uint32
	errs    []error
	// failure is an error of the store.
	failure error
}

// fit changes the manifest to one of the graph.
func (u *upgrade) fit(graph *driver.Graph, edits []edit) error {
	u.old, u.Holders, u.carried, u.confirmed = u.Holders, map[string]*saved{}, map[string]bool{}, map[string]bool{}
	u.dropped = map[string]bool{}
	var fresh []edit
	if u.Starts > 0 {
		fresh = slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return slices.Contains(u.Edits, e) })
		u.apply(fresh)
	}
	u.Edits = edits
	holders := holdersOf(graph)
	for _, h := range holders {
		u.place(&h)
	}
	for _, h := range holders {
		u.markMidway(&h)
	}
	for _, name := range slices.Sorted(maps.Keys(u.old)) {
		if s := u.old[name]; s.Kind != viewKind && u.hasState(name, s) {
			u.errs = append(u.errs, fmt.Errorf("step %s has saved state and is not in the program; if it has a new name pass --move_state=%s, or else --drop_state=%s",
				name, shellWord(name+"=NEW"), shellWord(name)))
		}
		u.discard(u.old[name])
	}
	if u.failure != nil {
		return u.failure
	}
	for i := 0; i < len(fresh) && len(u.errs) == 0; i++ {
		slog.Info("moving saved state, or dropping it", "from", fresh[i].From, "to", fresh[i].To)
	}
	return errors.Join(u.errs...)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (u *upgrade) apply(edits []edit) {
	used := map[edit]bool{}
	// rename returns an empty name for what is dropped.
	rename := func(name string) (_ string, edited bool) {
		for _, e := range edits {
			if rest, ok := strings.CutPrefix(name, e.From); ok && (rest == "" || rest[0] == '/') {
				used[e] = true
				if e.To == "" {
					return "", true
				}
				return e.To + rest, true
			}
		}
		return name, false
	}
	renamed := map[string]*saved{}
	for name, s := range u.old {
		for i := range s.Reads {
			if to, _ := rename(s.Reads[i]); to != "" {
				s.Reads[i] = to
			}
		}
		to, edited := rename(name)
		u.dropped[name] = to == ""
		if to == "" {
			u.discard(s)
			continue
		}
		if renamed[to] != nil {
			u.errs = append(u.errs, fmt.Errorf("--move_state gives step %s the state of two steps; drop or move the other too", to))
		}
		renamed[to], u.confirmed[to] = s, edited
	}
	for i := range u.Commits {
		u.Commits[i].Step, _ = rename(u.Commits[i].Step)
	}
	u.Commits = slices.DeleteFunc(u.Commits, func(c savedCommit) bool { return c.Step == "" })
	for _, e := range edits {
		if !used[e] {
			u.errs = append(u.errs, fmt.Errorf("there is no step or scope %s to drop or move; the checkpoint has %s", e.From, strings.Join(slices.Sorted(maps.Keys(u.old)), ", ")))
		}
	}
	u.old = renamed
}

func (u *upgrade) discard(s *saved) { u.unused = append(u.unused, s.Space, s.Log) }

func (u *upgrade) newSpace() uint32 {
	u.Spaces++
	return u.Spaces
}

var errFound = errors.New("found")

func (u *upgrade) hasEntries(space uint32) bool {
	err := u.store.Scan(space, func(driver.Entry) error { return errFound })
	if err != nil && !errors.Is(err, errFound) {
		u.failure = err
	}
	return err != nil
}

func (u *upgrade) hasCommits(name string) bool {
	return slices.ContainsFunc(u.Commits, func(c savedCommit) bool { return c.Step == name })
}

func (u *upgrade) hasState(name string, s *saved) bool {
	return u.hasCommits(name) || u.hasEntries(s.Space) || u.hasEntries(s.Log)
}

// place gives a holder its record: the one of its name, or a new one.
func (u *upgrade) place(h *holder) {
	s := u.old[h.name]
	delete(u.old, h.name)
	if s != nil && (s.Kind != h.kind && !u.hasState(h.name, s) || u.isComputedAgain(h, s)) {
		u.discard(s)
		s = nil
	}
	var err error
	if s == nil {
		s = &saved{Space: u.newSpace(), Log: u.newSpace(), Watermark: driver.MinTime}
	} else {
		u.carried[h.name] = true
		if u.hasState(h.name, s) {
			err = u.carry(h, s)
		}
	}
	if err == nil && h.kind != viewKind && h.step.Table != nil {
		err = u.checkTable(h)
	}
	if err == nil && h.kind != driver.ParDo && len(u.errs) == 0 {
		err = u.checkSources(h, s)
	}
	if err != nil {
		u.errs = append(u.errs, fmt.Errorf("step %s (added at %s): %w", h.name, h.step.Place, err))
	}
	s.Kind, s.Siblings, s.Types, s.Meaning, s.LogSchema, s.Reads = h.kind, h.step.Siblings, h.state().Types, h.state().Meaning, h.logSchema(), nil
	for _, source := range h.sources {
		if source.Bounded() && source.Name != h.name {
			s.Reads = append(s.Reads, source.Name)
		}
	}
	u.Holders[h.name] = s
}

// markMidway finds the new steps that stand between a holder and a source that both go on.
func (u *upgrade) markMidway(h *holder) {
	if !u.carried[h.name] || h.kind == driver.Keyed && !u.hasState(h.name, u.Holders[h.name]) {
		return
	}
	for _, step := range upstreamOf(h.step, map[*driver.Step]bool{}) {
		if lineage.CanStartEmpty(step) && !u.carried[step.Name] {
			before := upstreamOf(step, map[*driver.Step]bool{})
			if slices.ContainsFunc(before, func(source *driver.Step) bool { return u.carried[source.Name] }) {
				u.Holders[step.Name].Midway = true
			}
		}
	}
}

// checkTable refuses to show a table that has not seen all the changes of the steps before it.
func (u *upgrade) checkTable(h *holder) error {
	goesOn := u.carried[h.name]
	feeds := slices.DeleteFunc(upstreamOf(h.step, map[*driver.Step]bool{}), func(step *driver.Step) bool { return step.Kind != driver.Keyed })
	if len(feeds) == 0 && !goesOn && !u.dropped[h.name] {
		feeds = h.sources
	}
	switch at := slices.IndexFunc(feeds, func(step *driver.Step) bool { return u.carried[step.Name] != goesOn }); {
	case at < 0:
		return nil
	case goesOn:
		return fmt.Errorf("the table %q would keep rows that %s, which starts anew, never deletes; pass --drop_state=%s too", h.step.Table.Name(), feeds[at].Name, shellWord(h.name))
	default:
		return fmt.Errorf("the table %q has not been exposed from the start, and would lack the rows that %s has given so far; leave it out, or start the job without its checkpoint",
			h.step.Table.Name(), feeds[at].Name)
	}
}

func upstreamOf(step *driver.Step, seen map[*driver.Step]bool) (steps []*driver.Step) {
	for _, in := range step.Inputs {
		if !seen[in.Producer] {
			seen[in.Producer] = true
			steps = append(append(steps, in.Producer), upstreamOf(in.Producer, seen)...)
		}
	}
	return steps
}

// isComputedAgain reports that a holder has only what follows from bounded sources that all start anew.
func (u *upgrade) isComputedAgain(h *holder, s *saved) bool {
	return len(s.Reads) > 0 && !u.hasCommits(h.name) && (h.kind == viewKind || h.step.Bounded() && s.Watermark == driver.Done) &&
		!slices.ContainsFunc(h.sources, func(source *driver.Step) bool { return u.carried[source.Name] })
}

// checkSources makes sure that the holder gets each row of its sources once.
func (u *upgrade) checkSources(h *holder, s *saved) error {
	for _, source := range h.sources {
		if source.Name == h.name {
			continue
		}
		from, hadRows := u.Holders[source.Name], slices.Contains(s.Reads, source.Name)
		switch goesOn := u.carried[source.Name]; {
		case goesOn && !hadRows && source.Bounded() && !lineage.CanStartEmpty(h.step) && u.hasEntries(from.Space):
			return fmt.Errorf("it is new to the bounded input %s, which has been read; pass --drop_state=%s to read that again", source.Name, shellWord(source.Name))
		case !goesOn && hadRows:
			return fmt.Errorf("it has had rows of %s, which is to be read again; pass --drop_state=%s too", source.Name, shellWord(h.name))
		case s.Watermark == driver.Done && (!goesOn || from.Watermark < driver.Done):
			return fmt.Errorf("it has ended, and %s would give it more rows; pass --drop_state=%s to start it anew", source.Name, shellWord(h.name))
		}
	}
	return nil
}

// carry checks that saved state fits its holder, and rewrites it if the types have changed.
func (u *upgrade) carry(h *holder, s *saved) (err error) {
	state := h.state()
	switch {
	case s.Siblings != h.step.Siblings && !u.confirmed[h.name]:
		return fmt.Errorf("its name is a count of unnamed steps, and those have changed, so the state under that name may be another step's; "+
			"name the step with sdk.Named and pass --move_state=%s, or pass --move_state=%s if the state is its own", shellWord(h.name+"=NEW"), shellWord(h.name+"="+h.name))
	case s.Kind != h.kind:
		err = fmt.Errorf("it was a %s step and is a %s step", s.Kind, h.kind)
	case !slices.Equal(s.Meaning, state.Meaning):
		err = fmt.Errorf("it was computed with %q, and the step has %q", s.Meaning, state.Meaning)
	case maps.Equal(s.Types, state.Types):
	case u.hasCommits(h.name):
		return errors.New("its types have changed while it has output to commit; run the earlier program and stop it with SIGTERM")
	case h.step.Upgrade == nil || len(s.Types) == 0:
		err = errors.New("it is that of another kind of source")
	default:
		err = u.rewrite(h, &s.Space, func() (*driver.Upgrade, error) { return h.step.Upgrade(s.Types) })
	}
	switch {
	case err != nil || s.LogSchema == h.logSchema() || !u.hasEntries(s.Log):
	case h.logged == nil:
		err = errors.New("rows are waiting for a side input that it does not have")
	default:
		err = u.rewrite(h, &s.Log, func() (*driver.Upgrade, error) { return h.logged.Upgrade(s.LogSchema) })
	}
	if err != nil {
		return fmt.Errorf("its saved state does not fit: %w; change that back, or pass --drop_state=%s to start it empty", err, shellWord(h.name))
	}
	return nil
}

// rewrite copies a space to a new one, in today's types.
func (u *upgrade) rewrite(h *holder, space *uint32, plan func() (*driver.Upgrade, error)) error {
	how, err := plan()
	if err != nil {
		return err
	}
	if len(how.Removed) > 0 {
		slog.Warn("saved fields are not in the program, and their values are let go", "step", h.name, "fields", how.Removed)
	}
	from, to := *space, u.newSpace()
	*space, u.unused = to, append(u.unused, from)
	var misfit error
	err = u.store.Scan(from, func(old driver.Entry) error {
		var entry driver.Entry
		if entry, misfit = how.Rewrite(old); misfit != nil {
			return misfit
		}
		return u.changes.Put(to, entry)
	})
	if misfit == nil && err != nil {
		u.failure = err
	}
	return misfit
}
