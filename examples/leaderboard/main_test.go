package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/testing/programtest"
	"github.com/penstock-go/penstock/transforms/table"
)

func TestMain(m *testing.M) { programtest.Main(m, main) }

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestStreamAndFileGiveTheNaiveBoard(t *testing.T) {
	totals, file := map[string]int64{}, []byte("Points,Player\n")
	ranking := func() []string {
		return slices.SortedFunc(maps.Keys(totals), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) })
	}
	var leaders, board string
	for turn := range gameScores {
		if played := gameLength / gameScores * time.Duration(turn); turn > 0 && played%plainEvery == 0 {
			leaders += fmt.Sprintf("%s %s leads with %d\n", clock(played), ranking()[0], totals[ranking()[0]])
		}
		s := play(turn)
		totals[s.Player] += s.points()
		file = fmt.Appendf(file, "%d,%s\n", s.Points, s.Player)
	}
	for i, player := range ranking()[:places] {
		board += fmt.Sprintf("%d. %s %d\n", i+1, player, totals[player])
	}
	if got := programtest.Output(t, "", "--duration=50ms", "--parallelism=3"); words(got) != words(leaders+board) {
		t.Errorf("the game gives\n%swant\n%s", got, leaders+board)
	}
	if got := programtest.Output(t, string(file), "--input=-"); words(got) != words(board) {
		t.Errorf("the file gives\n%swant\n%s", got, board)
	}
}

func TestFiles(t *testing.T) {
	if got, want := programtest.Output(t, "", "--input=scores.csv"), "1. otter 380 2. heron 300 3. newt 215 4. pike 215"; words(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for rows, want := range map[string]string{
		"":                               "no scores",
		"\u00e9,1\ne\u0301,2\n":          "1. \u00e9 3",
		"a,2147483647\na,2147483647\n":   "1. a 4294967294",
		"\"\x1b[2J\n\u009b\u202e\",-1\n": `1. \x1b[2J\n\u009b\u202e -1`,
	} {
		if got := programtest.Output(t, "player,points\n"+rows, "--input=-"); words(got) != want {
			t.Errorf("%q gives %q, want %q", rows, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	programtest.Fails(t, `"scores.csv" is not a flag`, "", "scores.csv")
	programtest.Fails(t, "must not be negative", "", "--duration=-1s")
	programtest.Fails(t, ":3: ", "player,points\na,1\nb,many\n", "--input=-")
}

func TestFrameReplacesTheLast(t *testing.T) {
	board := func(standings ...standing) (rows []placed) {
		for i, s := range standings {
			rows = append(rows, placed{Key: table.Place[struct{}]{Rank: i + 1}, Value: s})
		}
		return rows
	}
	for _, c := range []struct{ columns, rows, lines, bars int }{{80, 24, 5, maxBar * 3 / 2}, {10, 5, 4, 0}} {
		var out strings.Builder
		s := &screen{out: &out, size: func() (int, int) { return c.columns, c.rows }}
		for _, b := range [][]placed{
			board(standing{Key: "a", Value: 2}, standing{Key: "b\a", Value: 1}, standing{Key: "c", Value: -1}),
			board(standing{Key: "b\a", Value: 4}, standing{Key: "a", Value: 2}, standing{Key: "c", Value: -1}),
		} {
			out.Reset()
			if err := s.show(b, time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		for text, want := range map[string]int{"\x1b[A": c.lines, "\n": c.lines, "━": c.bars, `1 ▲ b\a`: 1, "2 ▼ a": 1, "1:00 of 2:00": 1, "\a": 0} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("the frame %q has %q %d times, want %d", &out, text, got, want)
			}
		}
	}
}
