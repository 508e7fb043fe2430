package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/penstock-go/penstock/io/internal/filetest"
	"github.com/penstock-go/penstock/io/internal/untyped"
	"github.com/penstock-go/penstock/runners/direct"
	"github.com/penstock-go/penstock/sdk"
)

// quotedLines takes a line ending between quotes for text.
type quotedLines struct{ inQuotes bool }

func (*quotedLines) Special() (quote, escape byte) { return '"', 0 }

func (q *quotedLines) End(data []byte) int {
	for i, c := range data {
		if q.inQuotes = q.inQuotes != (c == '"'); !q.inQuotes && (c == '\n' || c == '\r') {
			return i + 1
		}
	}
	return -1
}

func TestSectionsGiveWhatOneCursorWould(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		text, line := []byte("header\n"), 2
		var values, letters []string
		for len(text) < 4*scanBufferBytes {
			record := strings.Repeat("x", random.IntN(1+len(text)%50_000/200))
			switch draw := random.IntN(4 << seed); {
			case draw == 0:
				record += "\"\nbad\r\n\""
			case draw == 1 && seed > 6:
				record += strings.Repeat("y", 2*scanBufferBytes)
			case draw%97 == 2:
				record = "bad" + record
			}
			if strings.HasPrefix(record, "bad") {
				letters = append(letters, fmt.Sprint(line, " ", record))
			} else {
				values = append(values, fmt.Sprint("header ", len(text), " ", record))
			}
			text = append(text, record+[]string{"\n", "\r\n", "\r"}[seed%3]...)
			line += 1 + strings.Count(record, "\n")
		}
		name, parsers := filetest.Save(t, t.TempDir(), "in", string(text)), new(atomic.Int64)
		in := &input{ReadSettings: ReadSettings{Replay: true, MaxRecordBytes: 1 << 20}, finder: finder{sinks: new(sinks)}}
		in.Format = Format{Elem: reflect.TypeFor[string](), Concurrent: true, NewParser: func(*Origin, []byte) (Parser, error) {
			parsers.Add(1)
			var header string
			top := func(record []byte) (Role, error) {
				header = string(record)
				return Header, nil
			}
			return Parser{Framer: new(quotedLines), Top: top, Parse: func(batch *Batch) {
				for i, r := range batch.Records {
					if bytes.HasPrefix(r.Text, []byte("bad")) {
						batch.Records[i].Fault = errors.ErrUnsupported
					} else {
						Add(batch, fmt.Sprint(header, " ", r.Offset, " ", string(r.Text)))
					}
				}
			}}, nil
		}}
		var gotValues, gotLetters []string
		build := func(p *sdk.Pipeline) {
			dead := sdk.NewDeadLetters(p)
			sdk.ParDo(sdk.PCollection[string](untyped.Read(p, in.Elem, in.replay([]string{name}, false), []sdk.Option{dead})), func(_ *sdk.Context, v string, _ *sdk.Emitter[int]) error {
				gotValues = append(gotValues, v)
				return nil
			})
			sdk.ParDo(dead.Collection(), func(_ *sdk.Context, letter sdk.DeadLetter, _ *sdk.Emitter[int]) error {
				gotLetters = append(gotLetters, strings.TrimPrefix(letter.Place, name+":")+" "+letter.Record)
				return nil
			})
		}
		_, err := direct.Run(context.Background(), build, direct.Parallelism(1), direct.BatchSize(1+random.IntN(40)))
		filetest.Same(t, nil, err)
		filetest.Same(t, values, gotValues)
		filetest.Same(t, letters, gotLetters)
		filetest.Same(t, int64(0), openSections.Load())
		if parsers.Load() < 2 {
			t.Errorf("seed %d: nothing was read ahead", seed)
		}
	}
}
