package budget_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/budget"
)

const mib = 1 << 20

func TestBuffersShrinkWithTheBudgetAndReadsGrowWithIt(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		budget               int64
		cores, buffer, reads int
		collector            int64
	}{
		{200 * mib, 8, 8, 2, 111}, // A container may allow less than the least.
		{budget.Least, 8, 8, 2, 160},
		{budget.Default, 1, 32, 2, 384},
		{budget.Default, 8, 32, 3, 384},
		{1024 * mib, 8, 32, 6, 832},
		{8192 * mib, 8, 32, 8, 7104},
	} {
		runtime.GOMAXPROCS(c.cores)
		budget.Set(c.budget)
		require.Equal(t, c.buffer, budget.Scale(32*mib)/mib, "%+v", c)
		require.Equal(t, c.reads, budget.Reads(), "%+v", c)
		require.Equal(t, c.collector, debug.SetMemoryLimit(-1)/mib, "%+v", c)
	}
}

func TestManyCoresEncodeOnlyWithALargeBudget(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		budget          int64
		cores, encoders int
	}{{budget.Least, 1, 1}, {budget.Least, 8, 8}, {budget.Least, 128, 8}, {budget.Default, 128, 12}, {8192 * mib, 128, 128}} {
		runtime.GOMAXPROCS(c.cores)
		budget.Set(c.budget)
		require.Equal(t, c.encoders, budget.Encoders(), "%+v", c)
	}
}

func TestGOMEMLIMITIsLeftAlone(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	budget.Set(budget.Least)
	require.EqualValues(t, math.MaxInt64, debug.SetMemoryLimit(-1))
}
