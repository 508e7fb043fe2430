package transforms_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/coder"
	"github.com/penstock-go/penstock/sdk/sdktest"
	"github.com/penstock-go/penstock/transforms"
	"github.com/penstock-go/penstock/transforms/window"
)

func TestAConvertedCollectionIsRefused(t *testing.T) {
	type texts = sdk.PCollection[sdk.KV[string, string]]
	for name, use := range map[string]func(texts){
		"Flatten":    func(in texts) { sdk.Flatten(in) },
		"GroupByKey": func(in texts) { transforms.GroupByKey(in) },
		"MinPerKey":  func(in texts) { transforms.MinPerKey(in) },
		"Join":       func(in texts) { transforms.Join(in, in) },
		"Batch":      func(in texts) { transforms.Batch(in, 2) },
		"Values":     func(in texts) { transforms.Values(in) },
		"MapAsync": func(in texts) {
			transforms.MapAsync(in, func(context.Context, sdk.KV[string, string]) (int, error) { return 0, nil })
		},
		"Keyed": func(in texts) {
			sdk.Keyed(in, func(*sdk.Context, *sdk.Key[string, int], string, *sdk.Emitter[int]) error { return nil }, nil)
		},
	} {
		_, err := sdk.Build(func(p *sdk.Pipeline) { use(texts(transforms.Create(p, sdk.KV[string, int]{Key: "a", Value: 1}))) }, sdk.Settings{})
		for _, want := range []string{"types_test.go:", "a PCollection of sdk.KV[string,int], from Create, has been converted to one of sdk.KV[string,string]"} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: the error is %v, and lacks %q", name, err, want)
			}
		}
	}
}

func TestACoderOfWholePairsServesValuesThatHaveNone(t *testing.T) {
	type named = sdk.KV[string, fmt.Stringer]
	rows := []named{{Key: "a", Value: time.Second}, {Key: "b", Value: time.Minute}}
	want := []sdk.KV[string, int64]{{Key: "a", Value: 1}, {Key: "b", Value: 1}}
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdk.UseCoder(p, coder.Using("named",
			func(dst []byte, v named) ([]byte, error) { return fmt.Appendf(dst, "%s=%v", v.Key, v.Value), nil },
			func(data []byte) (named, error) {
				key, text, _ := strings.Cut(string(data), "=")
				d, err := time.ParseDuration(text)
				return named{Key: key, Value: d}, err
			}))
		in := sdk.Create(p, rows)
		timed := transforms.WithEventTime(in, func(named) time.Time { return time.Unix(1, 0) })
		transforms.AsMap(in)
		sdktest.Equal(transforms.CountPerKey(in), want...)
		sdktest.Equal(transforms.CountPerKey(window.Into(timed, window.Count(1))), want...)
		sdktest.Equal(transforms.CountPerKey(window.Into(timed, window.Sliding(2*time.Minute, time.Minute))), append(want, want...)...)
	})
}

func TestACoderOfWholePairsHoldsInSavedSlices(t *testing.T) {
	type count = sdk.KV[string, int64]
	graph, err := sdk.Build(func(p *sdk.Pipeline) {
		sdk.UseCoder(p, coder.Using("count",
			func(dst []byte, _ count) ([]byte, error) { return dst, nil },
			func([]byte) (count, error) { return count{}, nil }))
		transforms.CountPerKey(window.Into(sdk.Empty[sdk.KV[string, bool]](p), window.Sliding(time.Hour, time.Minute)))
	}, sdk.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	if saved := graph.Steps[len(graph.Steps)-1].State.Types["value of the map slices"]; !strings.Contains(saved, `custom("count")`) {
		t.Errorf("slices are saved as %s, and not by the coder of their pairs", saved)
	}
}

func TestACoderOfWholePairsHoldsInTheDeadLettersOfAGroup(t *testing.T) {
	// JSON cannot hold a complex number, so the letter has the encoded group.
	type group = sdk.KV[string, []complex128]
	sdktest.Run(t, func(p *sdk.Pipeline) {
		sdk.UseCoder(p, coder.Using("group",
			func(dst []byte, g group) ([]byte, error) { return fmt.Appendf(dst, "%s=%v", g.Key, g.Value[0]), nil },
			func(data []byte) (group, error) {
				key, text, _ := strings.Cut(string(data), "=")
				c, err := strconv.ParseComplex(text, 128)
				return group{Key: key, Value: []complex128{c}}, err
			}))
		letters := sdk.NewDeadLetters(p)
		sdk.Group(transforms.Create(p, sdk.KV[string, complex128]{Key: "a", Value: 2i}),
			func(*sdk.Context, string, iter.Seq[complex128], *sdk.Emitter[int]) error { return errors.New("no") }, letters)
		sdktest.Equal(transforms.TryMap(letters.Collection(), sdk.LetterDecoder[group](p)), group{Key: "a", Value: []complex128{2i}})
	})
}

func TestRowsThatPassThroughTakeTheCoderOfTheirNewCollection(t *testing.T) {
	type id int
	sdktest.Run(t, func(p *sdk.Pipeline) {
		in := transforms.WithEventTime(transforms.Create[id](p, 7, 300), func(id) time.Time { return time.Unix(1, 0) })
		sdk.UseCoder(p, coder.Using("decimal",
			func(dst []byte, v id) ([]byte, error) { return strconv.AppendInt(dst, int64(v), 10), nil },
			func(data []byte) (id, error) {
				n, err := strconv.Atoi(string(data))
				return id(n), err
			}))
		sdktest.Equal(transforms.Filter(in, func(id) bool { return true }), 7, 300)
		sdktest.Equal(window.Into(in, window.Global()), 7, 300)
		sdktest.Equal(sdk.Flatten(in), 7, 300)
	})
}
