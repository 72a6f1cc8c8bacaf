package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/budget"
)

func TestMemorySetsTheBudget(t *testing.T) {
	defer budget.Set(budget.Default)
	got := sqlberg(t, "convert", "../../examples/local.yaml", "--memory", "256MiB")
	require.Zero(t, got.code, got.stderr)
	require.Equal(t, 25, budget.Scale(100))
}
