package lower

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/penstock-go/penstock/sdk/driver"
)

// viewKey tells the rows of a collection from the others in a step's side input. An engine may keep that through an
// update of the job, so the key comes from a step's name and not from its place in the graph.
func viewKey(of *driver.Collection) int64 {
	return int64(crc32.ChecksumIEEE([]byte(of.Producer.Name + "." + strconv.Itoa(slices.Index(of.Producer.Outputs, of)))))
}

// viewed returns the collections that a step has views of, each once.
func viewed(step *driver.Step) (collections []*driver.Collection) {
	for _, view := range step.Views {
		if !slices.Contains(collections, view.Of) {
			collections = append(collections, view.Of)
		}
	}
	return collections
}

func viewRefusal(step *driver.Step) string {
	byKey := map[int64]*driver.Collection{}
	for _, of := range viewed(step) {
		if other := byKey[viewKey(of)]; other != nil {
			return fmt.Sprintf("its side inputs come from %s and %s, whose names have the same checksum; rename one", other.Producer.Name, of.Producer.Name)
		}
		byKey[viewKey(of)] = of
	}
	return ""
}

var errOtherViews = errors.New("the engine has kept its side input from before an update, and that came from a step of another name " +
	"or from format version 1; give the step that makes the side input its old name with sdk.Named, or drain the job and start it anew")

// view returns one of a step's views. The first call builds them all from the step's side input.
func (h *Host) view(step *driver.Step, wanted *driver.View, next sideInput) (driver.ViewValue, error) {
	h.viewsMu.Lock()
	defer h.viewsMu.Unlock()
	if built := h.views[wanted]; built != nil {
		return built, nil
	}
	rows, err := h.readViews(step, next)
	if err != nil {
		return nil, err
	}
	if h.views == nil {
		h.views = map[*driver.View]driver.ViewValue{}
	}
	for view, all := range rows {
		built, err := view.Build(all)
		if err != nil {
			return nil, err
		}
		h.views[view] = built
	}
	return h.views[wanted], nil
}

// readViews returns the rows of each of a step's views that is not built yet.
func (h *Host) readViews(step *driver.Step, next sideInput) (map[*driver.View]driver.Batch, error) {
	rows, byKey := map[*driver.View]driver.Batch{}, map[int64][]driver.Batch{}
	for _, view := range step.Views {
		key := viewKey(view.Of)
		batches := byKey[key]
		if h.views[view] == nil {
			rows[view] = view.Of.NewBatch()
			batches = append(batches, rows[view])
		}
		byKey[key] = batches
	}
	var key int64
	strangers := false
	for blocks := []byte(nil); next(&key, &blocks); {
		batches, known := byKey[key]
		strangers = strangers || !known
		for _, batch := range batches {
			for rest := blocks; len(rest) > 0; {
				var err error
				if rest, err = batch.Decode(rest); err != nil {
					return nil, fmt.Errorf("decoding a side input: %w", err)
				}
			}
		}
	}
	for _, batch := range rows {
		if strangers && batch.Len() == 0 {
			return nil, errOtherViews
		}
	}
	return rows, nil
}
