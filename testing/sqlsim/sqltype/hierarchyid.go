package sqltype

import (
	"slices"
	"strconv"
	"strings"
)

// labelRange is how hierarchyid writes the labels from first up: 0 and 1 are
// fixed bits, and the x's hold the label's distance from first. One more bit
// follows: 1 if the label ends its level, 0 if a dot and another label follow.
type labelRange struct {
	first int64
	bits  string
}

const (
	labelTail32 = "xxxxxxxxxxxxxxxxxxx0xxxxxx0xxx0x1xxx"
	labelTail48 = "xxxxxxxxxxxxxx0xx" + labelTail32
)

var labelRanges = []labelRange{
	{-281479271682120, "000100" + labelTail48},
	{-4294971464, "000101" + labelTail32},
	{-4168, "000110xxxxx0xxx0x1xxx"},
	{-72, "0010xx0x1xxx"},
	{-8, "00111xxx"},
	{0, "01xx"},
	{4, "100xx"},
	{8, "101xxx"},
	{16, "110xx0x1xxx"},
	{80, "1110xxx0xxx0x1xxx"},
	{1104, "11110xxxxx0xxx0x1xxx"},
	{5200, "111110" + labelTail32},
	{4294972496, "111111" + labelTail48},
}

func (r labelRange) width() int { return strings.Count(r.bits, "x") }

func invalidHierarchyID() *Error {
	return Errorf(6522, "A .NET Framework error occurred during execution of user-defined routine or aggregate \"hierarchyid\": the input is not a valid SqlHierarchyId.")
}

func parseHierarchyID(path string) (Value, error) {
	if !strings.HasPrefix(path, "/") || !strings.HasSuffix(path, "/") {
		return nil, invalidHierarchyID()
	}
	var bits []byte
	for rest := path[1:]; rest != ""; {
		end := strings.IndexAny(rest, "./")
		label, err := strconv.ParseInt(rest[:end], 10, 64)
		last := byte(1)
		if rest[end] == '.' {
			// Stored one higher, so that 1.x sorts between 1 and 2.
			label, last = label+1, 0
		}
		i := slices.IndexFunc(labelRanges, func(r labelRange) bool { return label >= r.first && label < r.first+1<<r.width() })
		if err != nil || i < 0 {
			return nil, invalidHierarchyID()
		}
		remaining := labelRanges[i].width()
		for _, c := range []byte(labelRanges[i].bits) {
			if c == 'x' {
				remaining--
				c = byte((label - labelRanges[i].first) >> remaining)
			}
			bits = append(bits, c&1)
		}
		bits, rest = append(bits, last), rest[end+1:]
	}
	v := make(Value, (len(bits)+7)/8)
	for i, bit := range bits {
		v[i/8] |= bit << (7 - i%8)
	}
	return v, nil
}

func formatHierarchyID(v Value) (string, error) {
	digits := make([]byte, 8*len(v))
	for i := range digits {
		digits[i] = '0' + v[i/8]>>(7-i%8)&1
	}
	path := []byte{'/'}
	for bits := string(digits); strings.Contains(bits, "1"); {
		i := slices.IndexFunc(labelRanges, func(r labelRange) bool {
			return len(bits) > len(r.bits) && strings.HasPrefix(bits, r.bits[:strings.IndexByte(r.bits, 'x')])
		})
		if i < 0 {
			return "", invalidHierarchyID()
		}
		r, distance := labelRanges[i], int64(0)
		for at, c := range r.bits {
			if c == 'x' {
				distance = distance<<1 | int64(bits[at]&1)
			}
		}
		if bits[len(r.bits)] == '1' {
			path = append(strconv.AppendInt(path, r.first+distance, 10), '/')
		} else {
			path = append(strconv.AppendInt(path, r.first+distance-1, 10), '.')
		}
		bits = bits[len(r.bits)+1:]
	}
	return string(path), nil
}
