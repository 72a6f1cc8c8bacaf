package engine

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

var stringFunctions = builtins{
	"CONCAT":    {2, manyArguments, concat},
	"REPLICATE": {2, 2, replicate},
	"SPACE": {1, 1, func(c *compiler, args []*expr) *expr {
		return replicate(c, []*expr{c.stringLiteral(sqltype.VarChar, " "), args[0]})
	}},
	"LEN":       {1, 1, length},
	"LEFT":      {2, 2, cut(func(_ int64, n []int64) (int64, int64) { return 0, n[0] })},
	"RIGHT":     {2, 2, cut(func(size int64, n []int64) (int64, int64) { return size - n[0], n[0] })},
	"SUBSTRING": {3, 3, cut(func(_ int64, n []int64) (int64, int64) { return n[0] - 1, n[1] })},
	"UPPER":     {1, 1, mapText(strings.ToUpper)},
	"LOWER":     {1, 1, mapText(strings.ToLower)},
	"LTRIM":     {1, 1, mapText(func(s string) string { return strings.TrimLeft(s, " ") })},
	"RTRIM":     {1, 1, mapText(func(s string) string { return strings.TrimRight(s, " ") })},
	"REVERSE": {1, 1, mapText(func(s string) string {
		runes := []rune(s)
		slices.Reverse(runes)
		return string(runes)
	})},
	"REPLACE":   {3, 3, replace},
	"CHARINDEX": {2, 2, charIndex},
	"CHAR":      {1, 1, character(sqltype.Char, 1)},
	"NCHAR":     {1, 1, character(sqltype.NChar, 2)},
	"ASCII":     {1, 1, characterCode(sqltype.VarChar, 1)},
	"UNICODE":   {1, 1, characterCode(sqltype.NVarChar, 2)},
	"QUOTENAME": {1, 2, quoteName},
}

func varying(t *sqltype.Type) *sqltype.Type {
	if t.Kind.IsLegacyLOB() {
		return sqltype.Sized(t.Kind, sqltype.Max, t.Collation)
	}
	return sqltype.Sized(t.Kind.Varying(), t.Length, t.Collation)
}

// longest is the longest type of t's kind that is (max) only if t is.
func longest(t *sqltype.Type) *sqltype.Type {
	if t = varying(t); t.IsMax() {
		return t
	}
	return sqltype.Of(t.Kind).Collated(t.Collation)
}

func (c *compiler) toStrings(args []*expr) []*expr {
	converted := make([]*expr, len(args))
	for i, arg := range args {
		converted[i] = c.toString(arg)
	}
	return converted
}

func concat(c *compiler, args []*expr) *expr {
	e := c.concatenate(c.toStrings(args), true)
	e.nullable = false
	return e
}

func replicate(c *compiler, args []*expr) *expr {
	text := c.toString(args[0])
	t := longest(text.typ)
	return strict(t, func(v []value) value {
		times, room := sqltype.Int64(v[1]), int64(t.Size())
		if times < 0 {
			return nil
		}
		size := int64(max(len(v[0]), 1))
		if !t.IsMax() {
			times = min(times, room/size)
		} else if times > unlimitedTextSize/size {
			panic(fail(7119, "Attempting to grow LOB beyond maximum allowed size of 2147483647 bytes."))
		}
		return limited(bytes.Repeat(v[0], int(times)), t)
	}, text, c.coerce(args[1], bigintType))
}

func length(c *compiler, args []*expr) *expr {
	text := c.toString(args[0])
	t := lengthType(text.typ)
	return strict(t, func(v []value) value {
		return sqltype.Integer(int64(len(sqltype.ToUTF16(sqltype.TrimSpaces(v[0], text.typ), text.typ))/2), t.Kind)
	}, text)
}

// cut makes a function that takes part of a string or binary. bounds is given
// the size and the numeric arguments.
func cut(bounds func(size int64, numbers []int64) (start, count int64)) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		whole := args[0]
		if !whole.typ.Kind.HasLength() && !whole.typ.Kind.IsLegacyLOB() {
			whole = c.toString(whole)
		}
		t, numbers := varying(whole.typ), make([]int64, len(args)-1)
		span := func(size int) (from, to int64) {
			start, count := bounds(int64(size), numbers)
			if count < 0 {
				panic(fail(537, "Invalid length parameter passed to the LEFT or SUBSTRING function."))
			}
			return max(0, min(start, int64(size))), max(0, min(start+count, int64(size)))
		}
		return strict(t, func(v []value) value {
			for i := range numbers {
				numbers[i] = sqltype.Int64(v[i+1])
			}
			if t.Kind.IsBinary() {
				from, to := span(len(v[0]))
				return v[0][from:to]
			}
			units := sqltype.Units(v[0], t)
			from, to := span(len(units))
			return sqltype.FromUnits(units[from:to], t)
		}, append([]*expr{whole}, c.coerceAll(args[1:], bigintType)...)...)
	}
}

func mapText(transform func(string) string) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		text := c.toString(args[0])
		t := varying(text.typ)
		return strict(t, func(v []value) value {
			return limited(sqltype.EncodeString(transform(sqltype.DecodeString(v[0], t)), t), t)
		}, text)
	}
}

// indexFolded finds needle in haystack under a collation.
func indexFolded(haystack, needle []uint16, collation *sqltype.Collation) int {
	alike := func(a, b uint16) bool { return collation.Fold(rune(a)) == collation.Fold(rune(b)) }
	for i := 0; len(needle) > 0 && i+len(needle) <= len(haystack); i++ {
		if slices.EqualFunc(haystack[i:i+len(needle)], needle, alike) {
			return i
		}
	}
	return -1
}

func replace(c *compiler, args []*expr) *expr {
	args = c.toStrings(args)
	t := longest(c.commonType(args...))
	return strict(t, func(v []value) value {
		rest, old, replacement := sqltype.Units(v[0], t), sqltype.Units(v[1], t), sqltype.Units(v[2], t)
		var done []uint16
		for i := indexFolded(rest, old, t.Collation); i >= 0; i = indexFolded(rest, old, t.Collation) {
			done, rest = append(append(done, rest[:i]...), replacement...), rest[i+len(old):]
		}
		return limited(sqltype.FromUnits(append(done, rest...), t), t)
	}, c.coerceAll(args, t)...)
}

func charIndex(c *compiler, args []*expr) *expr {
	args = c.toStrings(args)
	t := longest(c.commonType(args...))
	return strict(lengthType(t), func(v []value) value {
		return sqltype.Integer(int64(1+indexFolded(sqltype.Units(v[1], t), sqltype.Units(v[0], t), t.Collation)), lengthType(t).Kind)
	}, c.coerceAll(args, t)...)
}

func character(k sqltype.Kind, size int) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		return strict(sqltype.Sized(k, 1, c.state().collation), func(v []value) value {
			if code := sqltype.Int64(v[0]); code < 0 || code >= 1<<(8*size) {
				return nil
			}
			return v[0][:size]
		}, c.coerce(args[0], intType))
	}
}

func characterCode(k sqltype.Kind, size int) func(*compiler, []*expr) *expr {
	return func(c *compiler, args []*expr) *expr {
		text := c.toString(args[0])
		return strict(intType, func(v []value) value {
			if len(v[0]) == 0 {
				return nil
			}
			code := make(value, 4)
			copy(code, v[0][:size])
			return code
		}, c.coerce(text, sqltype.Sized(k, sqltype.Max, text.typ.Collation)))
	}
}

func quoteName(c *compiler, args []*expr) *expr {
	args = c.coerceAll(args, maxText)
	return strict(sqltype.Sized(sqltype.NVarChar, 258, c.state().collation), func(v []value) value {
		opening, closing := "[", "]"
		if len(v) > 1 {
			if quote := sqltype.DecodeUTF16(v[1]); quote == "'" || quote == `"` {
				opening, closing = quote, quote
			} else if quote != opening && quote != closing {
				panic(unsupported("QUOTENAME with %s", quote))
			}
		}
		if len(v[0]) > 2*128 {
			return nil
		}
		return sqltype.UTF16(opening + strings.ReplaceAll(sqltype.DecodeUTF16(v[0]), closing, closing+closing) + closing)
	}, args...)
}
