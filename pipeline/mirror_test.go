package pipeline_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/pipeline"
	"github.com/sqlberg/sqlberg/testing/fixtures"
	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

func TestEveryType(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *scene{
		"plain": newScene,
		"TLS":   func(t *testing.T) *scene { return newSimulatedScene(t, sqlsim.Config{TLS: true}) },
		"smallest packets": func(t *testing.T) *scene {
			s := newScene(t)
			s.spec.Source.Address += "&packet+size=512"
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, table := open(t), fixtures.EveryTypeTable
			s.create(fixtures.EveryTypeScript(), table)
			s.run()
			fixtures.RequireEqual(t, fixtures.EveryTypeLoaded(t, s.db), s.lake(table).WithoutMetadata(), "after the load")
			s.change(fixtures.EveryTypeChanges())
			s.run()
			fixtures.RequireEqual(t, fixtures.EveryTypeChanged(t, s.db), s.lake(table).WithoutMetadata(), "after the changes")
		})
	}
}

func TestChinook(t *testing.T) {
	script := fixtures.Chinook(t)
	s := newScene(t)
	s.create(script, fixtures.ChinookTables...)
	for _, changes := range []string{"", fixtures.ChinookChanges} {
		s.change(changes)
		s.run()
		for _, table := range fixtures.ChinookTables {
			s.requireEqual(table)
		}
	}
}

func TestASecondRunContinuesAndAnIdleOneCommitsNothing(t *testing.T) {
	s := newScene(t)
	s.items(5)
	require.EqualValues(t, 5, s.run().Copied)

	s.change(`INSERT INTO dbo.Items VALUES (6, 0, NULL);
		UPDATE dbo.Items SET n = 1 WHERE id = 1; UPDATE dbo.Items SET n = 2 WHERE id = 1;
		DELETE FROM dbo.Items WHERE id = 2;
		UPDATE dbo.Items SET id = 30 WHERE id = 3`)
	report := s.run()
	require.Equal(t, pipeline.Changes{Inserts: 2, Updates: 2, Deletes: 2}, report.Changes)
	require.Zero(t, report.Copied)
	require.Equal(t, 1, report.Commits)
	s.requireEqual("dbo.Items")
	require.Equal(t, map[string]string{"1": "U", "4": "S", "5": "S", "6": "I", "30": "I"}, s.cells("dbo.Items", "_cdc_op"))

	seq, lsn := s.cells("dbo.Items", "_cdc_seq"), s.cells("dbo.Items", "_cdc_lsn")
	for _, pair := range [][2]string{{"5", "6"}, {"6", "1"}, {"1", "30"}} {
		earlier, _ := strconv.Atoi(seq[pair[0]])
		later, _ := strconv.Atoi(seq[pair[1]])
		require.Less(t, earlier, later)
		require.Less(t, lsn[pair[0]], lsn[pair[1]])
	}

	files := s.files()
	s.create("CREATE TABLE dbo.Other (id int PRIMARY KEY)", "dbo.Other")
	s.change("INSERT INTO dbo.Other VALUES (1)")
	s.tables("dbo.Items")
	require.Zero(t, s.run().Commits)
	require.Equal(t, files, s.files())
}

func TestEmptyTables(t *testing.T) {
	s := newScene(t)
	s.items(0)
	for _, script := range []string{"", "INSERT INTO dbo.Items VALUES (1, 1, NULL)", "DELETE FROM dbo.Items"} {
		s.change(script)
		require.Equal(t, 1, s.run().Commits)
		s.requireEqual("dbo.Items")
	}
}

// Each key's values are ones that a lossy boundary, or comparing on the client, would get wrong.
func TestKeys(t *testing.T) {
	for declaration, values := range map[string]string{
		"bigint":         "-9223372036854775808|-1|0|1|9223372036854775807",
		"decimal(38,10)": "-9999999999999999999999999999.9999999999|0|0.0000000001|0.0000000002|9999999999999999999999999999.9999999998",
		"money":          "-922337203685477.5808|0.0001|0.0002|0.0003|0.0049",
		"float":          "-1e308|0.1|0.10000000000000002|0.10000000000000003|1e-300",
		"varchar(20)":    "''|'a'|'B'|'a''b'|'a-b'|'é'|'Z '|'_'",
		"varchar(20) COLLATE Cyrillic_General_CI_AS": "N'я'|N'Б'|N'ё'|N'а'|N'z'",
		"char(4)":           "'a'|'B'|'a b'|'ab'|''",
		"nvarchar(20)":      "N'a'|N'Á'|N'b'|N'日本'|N']'",
		"varbinary(4)":      "0x01|0x0001|0x0101|0xFF|0x80",
		"uniqueidentifier":  "'FFFFFFFF-0000-0000-0000-000000000001'|'00000000-0000-0000-0000-000000000002'|'00000001-0000-0000-FFFF-000000000001'|'01000000-0000-0000-FFFF-000000000001'|'80000000-0000-0000-0000-FF0000000000'",
		"date":              "'0001-01-01'|'1582-10-10'|'1969-12-31'|'2026-02-01'|'9999-12-31'",
		"datetime":          "'1753-01-01T00:00:00'|'2026-02-01T00:00:00.003'|'2026-02-01T00:00:00.007'|'2026-02-01T00:00:00.010'|'9999-12-31T23:59:59.997'",
		"smalldatetime":     "'1900-01-01T00:00:00'|'2026-02-01T00:01:00'|'2026-02-01T00:02:00'|'2026-01-02T00:00:00'|'2079-06-06T23:59:00'",
		"datetime2(7)":      "'0001-01-01'|'2026-02-01 00:00:00.0000001'|'2026-02-01 00:00:00.0000002'|'2026-02-01 00:00:00.0000003'|'9999-12-31 23:59:59.9999999'",
		"datetimeoffset(3)": "'2026-02-01 00:00:00 +14:00'|'2026-02-01 00:00:00 -14:00'|'2026-02-01 00:00:00.001 +00:00'|'2026-02-01 01:00:00 +02:00'|'0001-01-02'",
		"datetimeoffset(7)": "'2026-02-01 00:00:00.0000001 +01:00'|'2026-02-01 00:00:00.0000002 +01:00'|'2026-02-01 00:00:00 -01:00'|'2026-01-01'|'2026-03-01'",
	} {
		t.Run(declaration, func(t *testing.T) {
			s, keys := newScene(t), strings.Split(values, "|")
			var script string
			tables := map[string]string{"Up": "(k, part)", "Down": "(k DESC, part DESC)", "Mixed": "NONCLUSTERED (part, k DESC)"}
			for table, index := range tables {
				script += fmt.Sprintf("CREATE TABLE dbo.%s (k %s NOT NULL, part int NOT NULL, n int, PRIMARY KEY %s);\nGO\n", table, declaration, index)
				for _, k := range keys {
					script += fmt.Sprintf("INSERT INTO dbo.%s VALUES (%s, 1, 0), (%[2]s, 2, 0), (%[2]s, 3, 0);", table, k)
				}
			}
			s.create(script, "dbo.Up", "dbo.Down", "dbo.Mixed")
			s.tables("{name: dbo.*, snapshot_chunk_size: 2}")
			typ, _, _ := strings.Cut(declaration, " ")
			for _, changes := range []string{"", `UPDATE dbo.T SET n = 1 WHERE part = 1; UPDATE dbo.T SET part = part + 1 WHERE part > 1;
				DELETE FROM dbo.T WHERE k = CAST(` + keys[len(keys)-1] + ` AS ` + typ + `)`} {
				for table := range tables {
					s.change(strings.ReplaceAll(changes, "dbo.T", "dbo."+table))
				}
				s.run()
				for table := range tables {
					s.requireEqual("dbo."+table, "k")
				}
			}
		})
	}
}

func TestKeysThatOnlyTheLakeTellsApart(t *testing.T) {
	s := newScene(t)
	s.create(`CREATE TABLE dbo.Names (name varchar(10) PRIMARY KEY, n int); INSERT INTO dbo.Names VALUES ('abc', 1), ('x', 2)`, "dbo.Names")
	s.run()
	s.change("UPDATE dbo.Names SET name = 'ABC' WHERE n = 1; UPDATE dbo.Names SET name = 'x ' WHERE n = 2")
	s.run()
	require.Equal(t, map[string]string{"ABC": "1", "x ": "2"}, s.cells("dbo.Names", "n"))
}

func TestKeysThatUnicodeDoesNotTellApart(t *testing.T) {
	s := newSimulatedScene(t, sqlsim.Config{})
	s.create(`CREATE TABLE dbo.Names (name varchar(10) COLLATE Japanese_BIN2 PRIMARY KEY, n int);
		INSERT INTO dbo.Names VALUES (0x81E0, 1), (0x82A0, 2), (0x8790, 3), (0x889F, 4)`, "dbo.Names")
	s.tables("{name: dbo.Names, snapshot_chunk_size: 1}")
	require.EqualValues(t, 4, s.run().Copied)
	require.Equal(t, map[string]string{"≒": "1", "あ": "2", "\uFFFD8790": "3", "亜": "4"}, s.cells("dbo.Names", "n"))
}

func TestAUniqueIndexOrTheKeyOptionServesAsKey(t *testing.T) {
	s := newScene(t)
	s.create(`CREATE TABLE dbo.Heap (maybe int NULL UNIQUE, code int NOT NULL UNIQUE);
		CREATE TABLE dbo.Both (id int PRIMARY KEY, [Order Code] int NOT NULL UNIQUE);
		INSERT INTO dbo.Heap VALUES (NULL, 1), (2, 2); INSERT INTO dbo.Both VALUES (1, 1), (2, 2)`, "dbo.Heap", "dbo.Both")
	s.tables("dbo.Heap", "{name: dbo.Both, key: [order_code]}")
	s.run()
	s.change("UPDATE dbo.Heap SET code = 3 - code; UPDATE dbo.Both SET [Order Code] = 3 - [Order Code]")
	s.run()
	s.requireEqual("dbo.Heap")
	s.requireEqual("dbo.Both")
}

func TestALoadWhileTheTableIsWritten(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSimulatedScene(t, sqlsim.Config{})
			s.items(300)
			s.tables("{name: dbo.Items, snapshot_chunk_size: 3}")
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			s.db.Simulator.OnQuery(func(sql string) {
				if !isChunkRead(sql) {
					return
				}
				mu.Lock()
				defer mu.Unlock()
				id := func() int { return 1 + random.IntN(320) }
				if err := s.db.Simulator.Exec(s.db.Name, fmt.Sprintf(`UPDATE dbo.Items SET n = n + 1 WHERE id = %d;
					DELETE FROM dbo.Items WHERE id = %d; INSERT INTO dbo.Items VALUES (%[2]d, -1, NULL);
					DELETE FROM dbo.Items WHERE id = %d; UPDATE dbo.Items SET id = %[3]d WHERE id = %d;
					EXEC sys.sp_cdc_scan`, id(), id(), id(), id())); err != nil {
					t.Error(err)
				}
			})
			require.Greater(t, s.run().Commits, 4, "the load must take several rounds")
			s.requireEqual("dbo.Items")
		})
	}
}

func TestChunksUseSnapshotIsolationWhereItIsAllowed(t *testing.T) {
	s := newSimulatedScene(t, sqlsim.Config{})
	s.items(4)
	s.db.Exec(t, "ALTER DATABASE "+s.db.Name+" SET ALLOW_SNAPSHOT_ISOLATION ON")
	var asked atomic.Bool
	s.db.Simulator.OnQuery(func(sql string) { asked.CompareAndSwap(false, strings.Contains(sql, "LEVEL SNAPSHOT")) })
	s.run()
	require.True(t, asked.Load())
	s.requireEqual("dbo.Items")
}

func TestAnInterruptedRunKeepsWhatItFinished(t *testing.T) {
	s := newSimulatedScene(t, sqlsim.Config{})
	s.items(4)
	ctx, interrupt := context.WithCancel(t.Context())
	s.options.Progress = func(p pipeline.Progress) {
		if p.Done {
			interrupt()
		}
	}
	report, err := pipeline.Run(ctx, s.spec, s.options)
	require.ErrorContains(t, err, "interrupted; run again")
	require.NoError(t, report.Err())
	require.EqualValues(t, 4, report.Tables[0].Copied)
}

func TestABrokenLoadResumesWithoutCopyingAgain(t *testing.T) {
	for name, errorNumber := range map[string]int{"deadlock": 1205, "dropped socket": 0} {
		t.Run(name, func(t *testing.T) {
			s := newSimulatedScene(t, sqlsim.Config{})
			s.items(200)
			s.tables("{name: dbo.Items, snapshot_chunk_size: 4}")
			var chunks atomic.Int32
			s.db.Simulator.OnQuery(func(sql string) {
				if isChunkRead(sql) && chunks.Add(1) >= 40 {
					s.db.Simulator.FailNextResult(isChunkRead, 2, errorNumber)
				}
			})
			first := s.tryRun().Tables[0]
			s.db.Simulator.OnQuery(nil)
			s.db.Simulator.ClearFaults()
			require.ErrorContains(t, first.Err, "run again")
			require.EqualValues(t, 128, first.Copied)
			require.Len(t, s.lake("dbo.Items").Rows, 128)

			s.change("UPDATE dbo.Items SET n = 1 WHERE id IN (1, 199); DELETE FROM dbo.Items WHERE id IN (2, 200)")
			require.EqualValues(t, 71, s.run().Copied)
			s.requireEqual("dbo.Items")
		})
	}
}

func TestCommitTimesAreTrueInstantsAcrossDaylightSaving(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	s := newSimulatedScene(t, sqlsim.Config{TimeZone: zone, CaptureInterval: -1})
	s.items(0)
	now := func() (instant time.Time) {
		require.NoError(t, s.db.DB.QueryRowContext(t.Context(), "SELECT SYSDATETIMEOFFSET()").Scan(&instant))
		return instant
	}
	want := map[string]time.Time{}
	for range 2 { // One change of the clocks in each direction.
		_, change := now().In(zone).ZoneBounds()
		s.db.Simulator.Advance(change.Sub(now()) - 10*time.Minute)
		s.change("")
		s.run()
		for step := range 5 {
			s.db.Simulator.Advance(4 * time.Minute)
			if step == 2 {
				s.run() // The clocks have changed, but no captured commit shows it yet.
			}
			id := fmt.Sprint(len(want))
			want[id] = now()
			s.change("INSERT INTO dbo.Items (id) VALUES (" + id + ")")
		}
		s.run()
	}
	got := s.cells("dbo.Items", "_cdc_committed_at")
	require.Len(t, got, len(want))
	for id, text := range got {
		committed, err := time.Parse("2006-01-02 15:04:05.000000Z", text)
		require.NoError(t, err)
		require.WithinDuration(t, want[id], committed, time.Minute, "row %s", id)
	}
}

func TestAnIdleTableMovesItsCheckpointOnceAnHour(t *testing.T) {
	s := newSimulatedScene(t, sqlsim.Config{})
	s.items(1)
	s.run()
	for _, commits := range []int{0, 1, 0} {
		s.db.Simulator.Advance(40 * time.Minute)
		s.change("")
		require.Equal(t, commits, s.run().Commits)
	}
}

func TestOddNamesStayText(t *testing.T) {
	s := newScene(t)
	s.create(`CREATE TABLE dbo.[../a]]'b] ([Key]]; --] int PRIMARY KEY, [Größe (cm)] int);
		INSERT INTO dbo.[../a]]'b] VALUES (1, 1), (2, 2), (3, 3)`, "dbo.../a]''b")
	s.tables("{name: dbo.*, snapshot_chunk_size: 1}")
	require.Equal(t, "test.dbo__a_b", s.run().Target)
	s.change("DELETE FROM dbo.[../a]]'b] WHERE [Größe (cm)] = 2")
	s.run()
	s.requireEqual("dbo.[../a]]'b]")
}
