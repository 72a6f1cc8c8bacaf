package writers

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

func TestKeysSortAsTheirValuesDo(t *testing.T) {
	type row struct {
		number int64
		text   string
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() row{
		"any number":    func() row { return row{int64(random.Uint64()), ""} },
		"around zero":   func() row { return row{random.Int64N(600) - 300, ""} },
		"skewed":        func() row { return row{int64(random.Uint64()) >> random.IntN(64), ""} },
		"second word":   func() row { return row{random.Int64N(2), fmt.Sprint(random.IntN(5000))} },
		"past the head": func() row { return row{7, strings.Repeat("a", 5+random.IntN(6)) + fmt.Sprint(random.IntN(900))} },
		"zeros and ends": func() row {
			return row{7, strings.Repeat("\x00", random.IntN(8)) + strings.Repeat("\xff", random.IntN(3))}
		},
		"all equal": func() row { return row{7, "the same long text"} },
	} {
		for _, n := range []int{0, 1, 2, 24, 25, 700, 20_000} {
			rows, numbers, texts := make([]row, n), make([]int64, n), array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
			for i := range rows {
				rows[i] = draw()
				numbers[i] = rows[i].number
				texts.AppendString(rows[i].text)
			}
			want := firstRows(new([]int32), n)
			slices.SortFunc(want, func(a, b int32) int {
				return cmp.Or(cmp.Compare(rows[a].number, rows[b].number), strings.Compare(rows[a].text, rows[b].text), cmp.Compare(a, b))
			})

			var keys keySet
			require.NoError(t, keys.fill([]arrow.Array{intArray(numbers), texts.NewArray()}, n))
			random.Shuffle(n, func(i, j int) { keys.keys[i], keys.keys[j] = keys.keys[j], keys.keys[i] })
			keys.sort()
			require.True(t, slices.Equal(want, tagsOf(keys.keys, new([]int32))), "%s, %d rows", name, n)

			slices.Reverse(want)
			want = slices.CompactFunc(want, func(a, b int32) bool { return rows[a] == rows[b] })
			slices.Reverse(want)
			keys.sortKeepingLast()
			require.True(t, slices.Equal(want, tagsOf(keys.keys, new([]int32))), "%s, the last of %d rows", name, n)
		}
	}
}
