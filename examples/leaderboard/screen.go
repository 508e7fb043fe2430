package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/penstock-go/penstock/internal/cli/plaintext"
	"github.com/penstock-go/penstock/sdk"
)

const (
	// plainEvery is the event time between two lines of a run that has no terminal.
	plainEvery = 20 * time.Second
	nameWidth  = 16
	maxBar     = 40
)

// screen redraws the board in place on a terminal. Elsewhere it names the leader now and then, and prints the last board.
type screen struct {
	out io.Writer
	// size is nil if out cannot be redrawn.
	size  func() (columns, rows int)
	color bool

	board []placed
	// drawn is the number of lines that the next frame replaces.
	drawn int
	told  time.Duration
}

func newScreen(out *os.File) *screen {
	s := &screen{out: out, color: os.Getenv("NO_COLOR") == ""}
	if fd := int(out.Fd()); term.IsTerminal(fd) && os.Getenv("TERM") != "dumb" {
		s.size = func() (int, int) {
			if columns, rows, err := term.GetSize(fd); err == nil && columns > 0 && rows > 0 {
				return columns, rows
			}
			return 80, 24
		}
	}
	return s
}

// follow needs no lock, since one task puts out all of a table's snapshots.
func (s *screen) follow(boards sdk.PCollection[[]placed]) {
	sdk.ParDo(boards, func(ctx *sdk.Context, board []placed, _ *sdk.Emitter[struct{}]) error {
		var played time.Duration
		if !boards.Bounded() {
			played = (ctx.Time() + 1).Sub(0)
		}
		return s.show(board, played)
	}, sdk.Named("Show"), sdk.InLauncher())
}

// show takes the board after some time of play, which is 0 for a file.
func (s *screen) show(board []placed, played time.Duration) (err error) {
	if s.size != nil {
		_, err = io.WriteString(s.out, s.frame(board, played))
	} else if played >= s.told+plainEvery && played < gameLength {
		s.told = played
		_, err = fmt.Fprintf(s.out, "%s %s leads with %d\n", clock(played), plaintext.Line(board[0].Value.Key), board[0].Value.Value)
	}
	s.board = board
	return err
}

func (s *screen) finish() error {
	var text strings.Builder
	if len(s.board) == 0 {
		text.WriteString("no scores\n")
	} else if s.size == nil {
		for _, row := range s.board {
			fmt.Fprintf(&text, "%2d. %-*s %*d\n", row.Key.Rank, nameWidth, plaintext.Line(row.Value.Key), pointsWidth(s.board), row.Value.Value)
		}
	}
	_, err := io.WriteString(s.out, text.String())
	return err
}

func (s *screen) frame(board []placed, played time.Duration) string {
	columns, rows := s.size()
	title := " " + s.paint("1", "Top ten")
	if played > 0 {
		title += s.paint("2", fmt.Sprintf("  %s of %s", clock(played), clock(gameLength)))
	}
	lines := []string{title, ""}
	const pointsColumn = nameWidth + 8
	digits := pointsWidth(board)
	for _, row := range board {
		style := "36"
		if row.Key.Rank == 1 {
			style = "33"
		}
		// Only the terminal knows how wide a name is, so it is told to go to a column and erase the rest.
		lines = append(lines, fmt.Sprintf(" %2d %s %.*s\x1b[%dG\x1b[K %*d %s", row.Key.Rank, s.movement(row), nameWidth, plaintext.Line(row.Value.Key),
			pointsColumn, digits, row.Value.Value, s.paint(style, bar(row.Value.Value, board[0].Value.Value, min(columns-pointsColumn-digits-2, maxBar)))))
	}
	// A line that wrapped or scrolled away could not be redrawn.
	lines = lines[:min(len(lines), max(rows-1, 1))]
	frame := "\r\x1b[?7l" + strings.Repeat("\x1b[A", s.drawn) + "\x1b[J" + strings.Join(lines, "\n") + "\n\x1b[?7h"
	s.drawn = len(lines)
	return frame
}

// movement compares a player's place with that in the last frame.
func (s *screen) movement(row placed) string {
	was := 1 + slices.IndexFunc(s.board, func(old placed) bool { return old.Value.Key == row.Value.Key })
	switch {
	case s.board == nil || was == row.Key.Rank:
		return " "
	case was == 0 || was > row.Key.Rank:
		return s.paint("32", "▲")
	}
	return s.paint("31", "▼")
}

func (s *screen) paint(style, text string) string {
	if !s.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[m"
}

func bar(points, most int64, width int) string {
	if points <= 0 || width <= 0 {
		return ""
	}
	halves := int(float64(points) / float64(most) * float64(2*width))
	return strings.Repeat("━", halves/2) + strings.Repeat("╸", halves%2)
}

func pointsWidth(board []placed) (width int) {
	for _, row := range board {
		width = max(width, len(fmt.Sprint(row.Value.Value)))
	}
	return width
}

func clock(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}
