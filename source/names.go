package source

import "strings"

func quoteName(name string) string { return "[" + strings.ReplaceAll(name, "]", "]]") + "]" }

// quoteText is for calls that may also be shown to people; queries take parameters.
func quoteText(s string) string { return "N'" + strings.ReplaceAll(s, "'", "''") + "'" }
