package main

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDemoEndsWithTheChangedShop(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, demo(t.Context(), t.TempDir(), &out, io.Discard))
	for _, line := range []string{
		`dbo.Orders +shop.dbo_orders +updated +200,000 +0 +0 +0`,
		`dbo.Orders +shop.dbo_orders +updated +0 +0 +25,000 +0`,
		`dbo.Products +shop.dbo_products +unchanged`,
		`2 +Harbour Books +Cork +2024-05-17 +U +20`,
		`3 +森の工房 +京都 +2025-01-09 +S +NULL`,
		`5 +Atelier Lumière +Lyon +2026-02-14 +I +20`,
	} {
		require.Regexp(t, line, out.String())
	}
	require.NotContains(t, out.String(), "Northside")
}
