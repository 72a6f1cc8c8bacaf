package console

import (
	"bytes"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
)

// grid prints rows in columns. It can be flushed many times; columns only ever widen.
type grid struct {
	out          io.Writer
	rightAligned func(column int) bool

	rows   [][]string
	widths []int
}

// maxWidth keeps one long value from padding every row. Longer values are printed whole.
const maxWidth = 60

func (g *grid) add(row []string) {
	if g.widths == nil {
		g.widths = make([]int, len(row))
	}
	for i := range row {
		row[i] = printable(row[i])
		g.widths[i] = max(g.widths[i], min(displayWidth(row[i]), maxWidth))
	}
	g.rows = append(g.rows, row)
}

func (g *grid) flush() error {
	var text bytes.Buffer
	for _, row := range g.rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", max(g.widths[i]-displayWidth(cell), 0))
			if i > 0 {
				text.WriteString("  ")
			}
			switch {
			case g.rightAligned(i):
				text.WriteString(padding)
				text.WriteString(cell)
			case i < len(row)-1:
				text.WriteString(cell)
				text.WriteString(padding)
			default:
				text.WriteString(cell)
			}
		}
		text.WriteByte('\n')
	}
	g.rows = g.rows[:0]
	_, err := text.WriteTo(g.out)
	return err
}

func displayWidth(s string) int { return runewidth.StringWidth(s) }
