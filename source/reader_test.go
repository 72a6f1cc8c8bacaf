package source_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/problem"
	"github.com/sqlberg/sqlberg/source"
	"github.com/sqlberg/sqlberg/testing/fixtures"
	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

// captured is dbo.t, with CDC.
type captured struct {
	*testing.T
	*fixtures.Database
	db    *source.DB
	table *source.Table
	start source.Head
}

func capture(t *testing.T, database *fixtures.Database, script string) *captured {
	c := &captured{T: t, Database: database}
	c.Exec(t, script)
	c.EnableCDC(t, "dbo.t")
	var err error
	c.db, err = source.Open(t.Context(), source.Config{Address: c.DSN, Connections: 2, Tick: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.db.Close()) })
	c.describe()
	c.start = c.head()
	c.start.Position, err = c.reader(source.Selection{}).Start(t.Context(), c.start)
	require.NoError(t, err)
	return c
}

func (c *captured) describe() {
	var err error
	c.table, err = c.db.Table(c.Context(), "dbo", "t")
	require.NoError(c, err)
}

func (c *captured) head() source.Head {
	c.WaitForCapture(c.T)
	head, err := c.db.Head(c.Context())
	require.NoError(c, err)
	return head
}

func (c *captured) reader(selection source.Selection) *source.Reader {
	r, err := c.table.Reader(c.table.Newest(), source.Key{}, selection)
	require.NoError(c, err)
	return r
}

func (c *captured) refuses(selection source.Selection, kind problem.Kind, want string) {
	_, err := c.table.Reader(c.table.Newest(), source.Key{}, selection)
	require.ErrorContains(c, err, want)
	require.Equal(c, kind, problem.KindOf(err), want)
}

func (c *captured) filter(text string) *source.Filter {
	f, err := source.ParseFilter(text, func(name string) (source.Column, bool) {
		i := slices.IndexFunc(c.table.Columns, func(column source.Column) bool { return column.Name == name })
		return c.table.Columns[max(i, 0)], i >= 0
	}, false)
	require.NoError(c, err)
	return f
}

func rowText(batch arrow.RecordBatch, row int) string {
	var values []string
	for _, column := range batch.Columns() {
		values = append(values, column.ValueStr(row))
	}
	return strings.Join(values, " ")
}

// chunks reads the table two rows at a time.
func (c *captured) chunks(r *source.Reader) (rows []string, boundaries []source.Boundary) {
	for after := source.Boundary(nil); ; {
		through, err := r.NextBoundary(c.Context(), after, 2)
		require.NoError(c, err)
		require.NoError(c, r.ReadChunk(c.Context(), source.LSN{}, after, through, func(batch arrow.RecordBatch) error {
			for row := range int(batch.NumRows()) {
				rows = append(rows, rowText(batch, row))
			}
			return nil
		}))
		if through == nil {
			return rows, boundaries
		}
		after, boundaries = through, append(boundaries, through)
	}
}

// changes returns those since the start, each after its operation, and with a ! if it is outside the filter.
func (c *captured) changes(r *source.Reader) (rows []string) {
	_, err := r.ReadChanges(c.Context(), c.start.Position, c.head(), func(changes source.Changes) error {
		for row := range int(changes.Rows.NumRows()) {
			change := changes.At(row)
			rows = append(rows, fmt.Sprint(change.Operation, map[bool]string{true: "! ", false: " "}[change.Outside], rowText(changes.Rows, row)))
		}
		return nil
	})
	require.NoError(c, err)
	return rows
}

func TestColumnsAreLeftOutAndTreated(t *testing.T) {
	c := capture(t, fixtures.NewSimulated(t, sqlsim.Config{}), `
		CREATE TABLE dbo.t (ssn char(3), id int PRIMARY KEY, email varchar(9), twice AS 2 * id, thrice AS 3 * id);
		INSERT INTO dbo.t VALUES ('123', 1, 'a@b')`)
	r := c.reader(source.Selection{Without: []int32{1, 4}, Treatments: map[int32]source.Treatment{2: {As: "decimal(12,1)"}, 3: {Mask: "redact"}}})
	require.Equal(t, []int{0}, r.Key)
	require.Equal(t, []string{"thrice"}, r.LeftOut)
	require.Equal(t, []bool{false, true}, []bool{r.Columns[0].Nullable(), r.Columns[1].Nullable()})

	c.Exec(t, "DELETE FROM dbo.t; INSERT INTO dbo.t VALUES ('456', 2, NULL)")
	c.Simulator.OnQuery(func(sql string) { assert.NotContains(t, sql, "ssn") })
	rows, _ := c.chunks(r)
	require.Equal(t, []string{"2 (null)"}, rows)
	require.Equal(t, []string{"1 1 [REDACTED]", "2 2 (null)"}, c.changes(r))

	c.refuses(source.Selection{Without: []int32{2}}, problem.Usage, "column id is left out, but is in the table's key; keep it, with mask: hash")
	c.refuses(source.Selection{Treatments: map[int32]source.Treatment{2: {Mask: "null"}}}, problem.Usage, "would make all keys the same; use mask: hash")
	c.refuses(source.Selection{Treatments: map[int32]source.Treatment{3: {As: "long"}}}, problem.Usage, "column email: not every varchar(9) can become long")
	c.table.Columns[0].Type.Name = "point"
	c.refuses(source.Selection{}, problem.Decision, "column ssn has the type point")
	require.Len(t, c.reader(source.Selection{Without: []int32{1}}).Columns, 2)
}

func TestBoundariesHideAMaskedKey(t *testing.T) {
	c := capture(t, fixtures.NewDatabase(t), "CREATE TABLE dbo.t (id int PRIMARY KEY, n int); INSERT INTO dbo.t VALUES (1111111, 1), (2222222, 2), (3333333, 3)")
	masked := func(mask, key string) *source.Reader {
		return c.reader(source.Selection{Treatments: map[int32]source.Treatment{1: {Mask: mask, MaskKey: []byte(key)}}})
	}
	plain, plainBoundaries := c.chunks(c.reader(source.Selection{}))
	require.Equal(t, []source.Boundary{{"2222222"}}, plainBoundaries)

	rows, boundaries := c.chunks(masked("hash", "one key"))
	require.Len(t, rows, len(plain))
	require.Len(t, boundaries, 1)
	require.NotContains(t, fmt.Sprint(rows, boundaries), "2222222")
	require.True(t, masked("hash", "one key").Takes(boundaries[0]))
	require.False(t, masked("hash", "another key").Takes(boundaries[0]))
	require.False(t, masked("hash", "one key").Takes(plainBoundaries[0]))

	rows, boundaries = c.chunks(masked("sha256", ""))
	require.Len(t, rows, len(plain))
	require.Empty(t, boundaries)
}

func TestFilters(t *testing.T) {
	c := capture(t, fixtures.NewDatabase(t), `
		CREATE TABLE dbo.t (id int PRIMARY KEY, region varchar(9), notes nvarchar(max), twice AS 2 * id);
		INSERT INTO dbo.t (id, region) VALUES (1, 'eu'), (2, 'hunter2'), (3, NULL), (4, 'EU'), (5, 'us')`)
	r := c.reader(source.Selection{Without: []int32{2, 3}, Filter: c.filter("upper(region) like 'E%' or id = 5 and cast(id as varchar(max)) <> ''")})
	rows, boundaries := c.chunks(r)
	require.Equal(t, []string{"1", "4", "5"}, rows)
	require.Equal(t, []source.Boundary{{"2"}, {"4"}}, boundaries)
	require.NoError(t, r.CheckUnfiltered(t.Context(), 3))

	c.Exec(t, "UPDATE dbo.t SET region = NULL WHERE id = 1; UPDATE dbo.t SET region = 'eu' WHERE id = 3; DELETE FROM dbo.t WHERE id = 4")
	require.Equal(t, []string{"3 1", "4! 1", "3! 3", "4 3", "1 4"}, c.changes(r))

	for text, want := range map[string]string{
		"region = 1": "error 245: a value cannot be converted", "id / 0 = 1": "divided by zero", "id = = 1": "the server refuses where", "len(id, id) = 1": "the server refuses where",
	} {
		r := c.reader(source.Selection{Filter: c.filter(text)})
		_, changesErr := r.ReadChanges(t.Context(), c.start.Position, c.head(), func(source.Changes) error { return nil })
		for _, err := range []error{changesErr, r.ReadChunk(t.Context(), source.LSN{}, nil, nil, func(arrow.RecordBatch) error { return nil })} {
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hunter2")
			require.Equal(t, problem.Usage, problem.KindOf(err))
		}
	}

	c.Exec(t, "ALTER TABLE dbo.t ADD added int; ALTER TABLE dbo.t ALTER COLUMN region ADD MASKED WITH (FUNCTION = 'default()')")
	c.describe()
	for column, want := range map[string]string{"twice": "is computed", "notes": "whose type nvarchar(max)", "added": "is not captured"} {
		selection := source.Selection{Filter: c.filter(column + " IS NULL")}
		c.refuses(selection, problem.Usage, want)
		_, err := c.table.Reader(nil, source.Key{}, selection)
		require.NoError(t, err)
	}
	r = c.reader(source.Selection{Without: []int32{2}, Filter: c.filter("region = 'eu'")})
	require.ErrorContains(t, r.CheckUnmasked(t.Context()), "column region is masked")
}

func TestWholeImages(t *testing.T) {
	c := capture(t, fixtures.NewDatabase(t), `
		CREATE TABLE dbo.t (id int PRIMARY KEY, a varchar(max), n int, p4 int, p5 int, p6 int, p7 int, p8 int, b nvarchar(max), c text);
		INSERT INTO dbo.t (id, a, n, b, c) VALUES (1, 'a', 0, NULL, 'c')`)
	c.Exec(t, "UPDATE dbo.t SET b = 'b'; UPDATE dbo.t SET n = 1; UPDATE dbo.t SET a = 'A', c = 'C'")
	selection := source.Selection{Without: []int32{4, 5, 6, 7, 8}, WholeImages: true, Filter: c.filter("n = 1")}
	require.Equal(t, []string{"3! 1 a 0 (null) c", "4! 1 a 0 b c", "3! 1 a 0 b c", "4 1 a 1 b c", "3 1 a 1 b (null)", "4 1 A 1 b C"}, c.changes(c.reader(selection)))
	selection.WholeImages = false
	require.Equal(t, "3! 1 (null) 0 (null) (null)", c.changes(c.reader(selection))[2])
}

func TestNoBatchEndsWithinAnUpdate(t *testing.T) {
	const rows = 1500
	c := capture(t, fixtures.NewSimulated(t, sqlsim.Config{}), fmt.Sprintf(`
		CREATE TABLE dbo.t (id int PRIMARY KEY, n int, body varchar(max));
		INSERT INTO dbo.t SELECT value, 0, REPLICATE(CAST(CHAR(65 + value %% 26) AS varchar(max)), 30000) FROM GENERATE_SERIES(1, %d)`, rows))
	c.Exec(t, "INSERT INTO dbo.t VALUES (0, 1, ''); UPDATE dbo.t SET n = 1 WHERE id > 0")
	r, head := c.reader(source.Selection{WholeImages: true}), c.head()
	var batches, whole int
	_, err := r.ReadChanges(t.Context(), c.start.Position, head, func(changes source.Changes) error {
		batches++
		for row := range int(changes.Rows.NumRows()) {
			if changes.At(row).Operation != source.BeforeUpdate || row+1 == int(changes.Rows.NumRows()) {
				continue
			}
			if id, body := changes.Rows.Column(0).(*array.Int32).Value(row), changes.Rows.Column(2); body.ValueStr(row) == strings.Repeat(string('A'+id%26), 30000) {
				whole++
			}
		}
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, []int{3, rows}, []int{batches, whole})

	c.Exec(t, fmt.Sprintf("DELETE FROM cdc.dbo_t_CT WHERE id > 1 OR [__$operation] = %d", source.AfterUpdate))
	_, err = r.ReadChanges(t.Context(), c.start.Position, head, func(source.Changes) error { return nil })
	require.ErrorContains(t, err, "the changes end in the middle of an update")
}

func TestChunksGrowToMakeGoodFiles(t *testing.T) {
	c := capture(t, fixtures.NewDatabase(t), "CREATE TABLE dbo.t (id bigint PRIMARY KEY, pad char(1016))")
	c.table.EstimatedRows = 100_000_000
	sizer, err := c.reader(source.Selection{}).ChunkSizer(t.Context())
	require.NoError(t, err)
	for fileRows, want := range map[int64]int64{0: 512 << 10, 1000: 512 << 10, 2_000_000: 2_000_000, 1e9: 8 << 20} {
		require.Equal(t, want, sizer.Rows(2, fileRows))
	}
	require.EqualValues(t, 1_010_000, sizer.Rows(100, 2_000_000), "each reader has a share")
}

func TestChunksOfLargeValuesHaveFewRows(t *testing.T) {
	c := capture(t, fixtures.NewDatabase(t), "CREATE TABLE dbo.t (id bigint PRIMARY KEY, a nvarchar(max), b varbinary(max), c text)")
	c.table.EstimatedRows = 100_000_000
	chunkRows := func() int64 {
		sizer, err := c.reader(source.Selection{}).ChunkSizer(t.Context())
		require.NoError(t, err)
		return sizer.Rows(2, 0)
	}
	require.EqualValues(t, 174_308, chunkRows(), "512 MiB, at 1 KiB for each")
	c.Exec(t, "INSERT dbo.t (id, a) VALUES (1, REPLICATE(CAST(N'x' AS nvarchar(max)), 32760)), (2, NULL)")
	require.EqualValues(t, 16_384, chunkRows(), "512 MiB, at 32 KiB for a row")
}
