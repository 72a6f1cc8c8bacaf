// Package console is how sqlberg's commands speak to people and scripts: results
// on standard output, as text or JSON; progress, logs and errors on standard error.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal that can redraw lines.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// PrintError prints one line for err, or for each error that it joins.
func PrintError(w io.Writer, err error) {
	for _, line := range ErrorLines(err) {
		_, _ = fmt.Fprintln(w, "sqlberg:", line) // There is nowhere left to report a failure.
	}
}

// ErrorLines returns the text of err, or of each error that it joins, without line breaks.
func ErrorLines(err error) (lines []string) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []string{oneLine(err)}
	}
	for _, e := range joined.Unwrap() {
		lines = append(lines, ErrorLines(e)...)
	}
	return lines
}

func oneLine(err error) string {
	return printable(strings.NewReplacer("\n\t", " ", "\n", " ").Replace(err.Error()))
}

// printable escapes control characters, with which a name or a value could steer the terminal.
func printable(s string) string {
	if !strings.ContainsFunc(s, unicode.IsControl) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(fmt.Sprintf("%q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
