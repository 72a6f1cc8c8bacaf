package console

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
)

// LogFormat is a flag's value. The zero one is text.
type LogFormat struct{ json bool }

// Set reads text or json.
func (f *LogFormat) Set(text string) error {
	if f.json = text == "json"; !f.json && text != "text" {
		return errors.New("choose text or json")
	}
	return nil
}

func (f *LogFormat) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

// Type names the flag's value.
func (*LogFormat) Type() string { return "FORMAT" }

// Logger returns one that writes to w.
func (f *LogFormat) Logger(w io.Writer) *slog.Logger {
	if f.json {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}

// PrintError prints one line for err, or for each error that it joins.
func (f *LogFormat) PrintError(w io.Writer, err error) {
	for _, line := range ErrorLines(err) {
		if f.json {
			f.Logger(w).Error(line)
		} else {
			_, _ = fmt.Fprintln(w, "sqlberg:", line) // There is nowhere left to report a failure.
		}
	}
}
