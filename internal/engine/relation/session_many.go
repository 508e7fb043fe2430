package relation

import (
	"github.com/penstock-go/penstock/internal/engine/mem"
	"github.com/penstock-go/penstock/internal/engine/spool"
	"github.com/penstock-go/penstock/internal/engine/state"
	"github.com/penstock-go/penstock/sdk/driver"
)

// applyMany is apply for values in order of time.
func (s *sessioner) applyMany(rows state.Rows) error {
	firstStart := s.firstStart()
	// A piece must not end among the changes of one time, so those are summed first.
	instants := func(yield func(mem.Pointer) bool) {
		var sum mem.Pointer
		for row := range rows {
			switch {
			case !s.admit(row.Value, firstStart):
			case sum != nil && timeOf(sum) == timeOf(row.Value):
				s.absorb(groupAfter(sum), groupAfter(row.Value))
			case sum != nil && !yield(sum):
				return
			default:
				sum = row.Value
			}
		}
		if sum != nil {
			yield(sum)
		}
	}
	shown := spool.New(s.ctx, s.shownType, byValue(s.shownRows.Compare))
	for due := range state.Pieces(s.key, instants) {
		if err := s.merge(due); err != nil {
			return err
		}
		for i := range s.shown.Len() {
			shown.Add(spool.Row{Value: s.shownLayout.View(&s.shown).At(i)})
		}
		s.shownLayout.Truncate(&s.shown, 0)
	}
	for c := range netted(s.shownWeight.changes(shown.All()), s.shownRows.Compare) {
		s.out.emit(*(*driver.Window)(c.Row), s.key.Key(), mem.Add(c.Row, resultInShown), c.Weight, nil)
	}
	s.schedule()
	return nil
}
