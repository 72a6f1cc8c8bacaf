package storage

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Every snapshot is checked only at the end, after later edits have had their chance to damage it.
func TestSnapshotsMatchAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	newKey := func() string { return fmt.Sprintf("%04d", random.IntN(3000)) }
	trees, models := []Tree{{}}, []map[string]string{{}}
	for round := range 40 {
		from := max(0, len(trees)-1-random.IntN(2))
		editor, model := trees[from].Edit(), maps.Clone(models[from])
		for range 2000 {
			key := newKey()
			old, present := model[key]
			if shrinking := round%10 >= 6; shrinking || random.IntN(4) == 0 {
				require.Equal(t, old, string(editor.Delete([]byte(key))))
				delete(model, key)
				continue
			}
			value := key + strings.Repeat("x", 1<<random.IntN(15))
			if require.Equal(t, !present, editor.Insert([]byte(key), []byte(value))); !present {
				model[key] = value
			}
		}
		trees, models = append(trees, editor.Finish()), append(models, model)
	}
	for i, tree := range trees {
		require.Equal(t, len(models[i]), tree.Len())
		keys := slices.Sorted(maps.Keys(models[i]))
		for range 10 {
			low, high, backward, skip := newKey(), newKey(), random.IntN(2) == 0, random.Int64N(50)
			want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key < low || key >= high })
			if backward {
				slices.Reverse(want)
			}
			want = want[min(int(skip), len(want)):]
			tree.Scan(Range{[]byte(low), []byte(high)}, backward, &skip, func(value []byte) bool {
				require.NotEmpty(t, want)
				require.True(t, models[i][want[0]] == string(value), "the value of %s", want[0])
				want = want[1:]
				return true
			})
			require.Empty(t, want)
		}
	}
}
