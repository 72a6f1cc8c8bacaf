package arrowconv

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var typeSyntax = regexp.MustCompile(`^(\w+)\s*(?:\(\s*(\d{1,4}|max)\s*(?:,\s*(\d{1,2})\s*)?\))?$`)

// ParseType reads a declaration such as nvarchar(20), with T-SQL's defaults for what it leaves out.
func ParseType(declaration string) (Type, error) {
	m := typeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(declaration)))
	if m == nil || families[m[1]] == unsupported {
		return Type{}, fmt.Errorf("unknown type %q", declaration)
	}
	number := func(text string, usual int) int {
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
		return usual
	}
	t := Type{Name: m[1]}
	switch t.Name {
	case "decimal", "numeric":
		t.Precision, t.Scale = number(m[2], 18), number(m[3], 0)
	case "time", "datetime2", "datetimeoffset":
		t.Scale = number(m[2], maxTimeScale)
	case "float":
		if number(m[2], 53) <= 24 {
			t.Name = "real"
		}
	case "char", "varchar", "binary", "varbinary", "nchar", "nvarchar":
		if t.MaxBytes = number(m[2], 1); m[2] == "max" {
			t.MaxBytes = -1
		} else if t.Name[0] == 'n' {
			t.MaxBytes *= 2
		}
	}
	return t, nil
}

// widenings lists types of which each holds the values of those before it, unchanged.
var widenings = [][]string{
	{"tinyint", "smallint", "int", "bigint"}, {"real", "float"}, {"smallmoney", "money"}, {"smalldatetime", "datetime"},
}

// Keeps reports whether altering a column from another type to t leaves each of its values as it was.
func (t Type) Keeps(from Type) bool {
	for _, types := range widenings {
		if i := slices.Index(types, from.Name); i >= 0 {
			return slices.Index(types, t.Name) >= i
		}
	}
	switch from.Name {
	case "decimal", "numeric":
		return families[t.Name] == numeric && t.Scale == from.Scale && t.Precision >= from.Precision
	case "datetime2", "datetimeoffset":
		return t.Name == from.Name && t.Scale >= from.Scale
	case "varchar", "nvarchar", "varbinary":
		return (t.Name == from.Name || t.Name == "n"+from.Name) && t.length() >= from.length()
	}
	return t.String() == from.String() // Any other change pads, rounds or reformats.
}

func (t Type) length() int {
	switch {
	case t.MaxBytes < 0:
		return math.MaxInt32
	case t.Name == "nvarchar":
		return t.MaxBytes / 2
	}
	return t.MaxBytes
}

// UsesCodePage reports whether the type is text that is stored by its collation's code page.
func (t Type) UsesCodePage() bool { return t.Name == "char" || t.Name == "varchar" || t.Name == "text" }

// IsLarge reports whether the type's values have no small limit.
func (t Type) IsLarge() bool {
	return t.MaxBytes < 0 || t.Name == "text" || t.Name == "ntext" || t.Name == "image"
}
