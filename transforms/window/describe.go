package window

import (
	"errors"

	"github.com/penstock-go/penstock/internal/engine/graph"
	"github.com/penstock-go/penstock/internal/engine/windowing"
	"github.com/penstock-go/penstock/sdk"
)

// Windowing is for authors of transforms that take a row's time from elsewhere than its stamp. It checks w
// against the pipeline, and returns it in a form that assigns windows to a time. It refuses windows that
// do not follow from the time alone.
func (w Windows) Windowing(p *sdk.Pipeline) (graph.Windowing, error) {
	s, _, err := w.strategy(p, nil)
	if err != nil {
		return nil, err
	}
	if w.assigner.assign != nil && w.assigner.elem == nil {
		s.Assigner = byTime{s.Assigner, w.assigner}
	} else if _, sliced := s.Assigner.(windowing.Slicer); !sliced {
		return nil, errors.New("the windows must follow from a row's time alone: fixed, sliding, cumulating, calendar, or sessions with one gap")
	}
	return s, nil
}

type byTime struct {
	windowing.Assigner
	assigner
}

func (b byTime) Assign(t sdk.Time, dst []sdk.Window) []sdk.Window { return b.assign(nil, t, dst) }
