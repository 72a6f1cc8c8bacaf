package pipeline_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/budget"
	"github.com/sqlberg/sqlberg/pipeline"
)

// A time limit makes each table read in windows, so that it leaves its read after a small one and needs two lanes for the next.
func TestMoreLargeCatchUpsThanLanesAllFinish(t *testing.T) {
	s := newScene(t)
	s.tables("{name: dbo.*, run_max_duration: 1h}")
	var (
		tables       []string
		small, large string
	)
	for i := range 2*budget.Reads() + 3 {
		table := fmt.Sprint("dbo.Busy", i)
		s.create("CREATE TABLE "+table+" (id int PRIMARY KEY, n int); INSERT "+table+" SELECT value, 0 FROM GENERATE_SERIES(1, 1100)", table)
		tables, small, large = append(tables, table), small+"UPDATE "+table+" SET n = n + 1 WHERE id = 1;", large+"UPDATE "+table+" SET n = n + 1;"
	}
	s.run()

	s.change(small + large)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	report, err := pipeline.Run(ctx, s.spec, s.options)
	require.NoError(t, err)
	require.NoError(t, report.Err())
	for _, table := range tables {
		s.requireEqual(table)
	}

	s.change(small + large)
	s.follow()
	for _, table := range tables {
		s.awaitCurrent(table)
		s.requireEqual(table)
	}
}
