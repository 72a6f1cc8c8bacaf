package sqlsim_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

// outcomes runs a scenario on a new server under many seeds, and returns the different things that it showed.
func outcomes(t *testing.T, script string, scenario func(client) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(32) {
		seen[scenario(startWith(t, sqlsim.Config{Seed: seed, CaptureInterval: -1}, script))] = true
	}
	return slices.Collect(maps.Keys(seen))
}

func changeOutcomes(t *testing.T, script, statements, columns string) []string {
	return outcomes(t, script, func(c client) string { return c.changesOf(statements, columns) })
}

// seqvalRank ranks a row's seqval within its transaction.
const seqvalRank = "(SELECT COUNT(DISTINCT __$seqval) FROM cdc.dbo_t_CT WHERE __$start_lsn = c.__$start_lsn AND __$seqval <= c.__$seqval)"

const twoRows = "CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE); INSERT t VALUES (1, 1), (2, 2)" + enableT

func TestDeferredUpdatesHaveEverySeqvalLayout(t *testing.T) {
	assert.ElementsMatch(t, []string{
		"1|1|1; 1|2|2; 2|1|1; 2|2|2",
		"1|1|3; 1|2|4; 2|1|1; 2|2|2",
	}, changeOutcomes(t, twoRows, "UPDATE t SET u = u + 1", "__$operation, id, "+seqvalRank))
	assert.ElementsMatch(t, []string{
		"1|1|1; 1|2|2; 2|2|3; 2|3|4",
		"1|1|1; 1|2|2; 2|2|2; 2|3|3",
		// In seqval order, these two insert key 2 and then delete it.
		"1|1|1; 1|2|3; 2|2|2; 2|3|4",
		"1|1|3; 1|2|4; 2|2|1; 2|3|2",
	}, changeOutcomes(t, twoRows, "UPDATE t SET id = id + 1", "__$operation, id, "+seqvalRank))
}

func TestAnUpdateThatChangesNothingMayShow(t *testing.T) {
	assert.ElementsMatch(t, []string{"", "3|0x00; 4|0x00"}, changeOutcomes(t, twoRows, "UPDATE t SET u = u WHERE id = 1", "__$operation, __$update_mask"))
}

func TestRespelledKeysComeBothWays(t *testing.T) {
	const script = "CREATE TABLE t (k varchar(5) PRIMARY KEY); INSERT t VALUES ('a')" + enableT
	assert.ElementsMatch(t, []string{"3|a; 4|A", "1|a; 2|A"}, changeOutcomes(t, script, "UPDATE t SET k = 'A'", "__$operation, k"))
	assert.ElementsMatch(t, []string{"3|a; 4|a ", "1|a; 2|a "}, changeOutcomes(t, script, "UPDATE t SET k = 'a '", "__$operation, k"))
}

func TestOldImagesMayLackDocumentsAndAddedDefaults(t *testing.T) {
	assert.ElementsMatch(t, []string{"<a/>", "NULL"},
		changeOutcomes(t, "CREATE TABLE t (x xml); INSERT t VALUES ('<a/>')"+enableT, "DELETE t", "x"))
	const added = "CREATE TABLE t (id int PRIMARY KEY, a int); INSERT t VALUES (1, 1); ALTER TABLE t ADD n int NOT NULL DEFAULT 5" + enableT
	assert.ElementsMatch(t, []string{"3|5; 4|5; 1|5", "3|NULL; 4|5; 1|5"}, changeOutcomes(t, added, "UPDATE t SET a = 2; DELETE t", "__$operation, n"))
	assert.Equal(t, []string{"5"}, changeOutcomes(t, added, "ALTER INDEX ALL ON t REBUILD; DELETE t", "n"))
}

func TestMerge(t *testing.T) {
	const merge = `MERGE t USING (VALUES (2, 2), (3, 3)) s (id, a) ON t.id = s.id WHEN MATCHED THEN UPDATE SET a = s.a
		WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.a) WHEN NOT MATCHED BY SOURCE THEN DELETE;`
	const script = "CREATE TABLE t (id int PRIMARY KEY, a int); INSERT t VALUES (1, 0), (2, 0)" + enableT
	assert.ElementsMatch(t, []string{"1|1|0; 3|2|0; 4|2|2; 2|3|3", "1|1|0; 1|2|0; 2|2|2; 2|3|3"}, changeOutcomes(t, script, merge, "__$operation, id, a"))
	start(t, script).expect("MERGE t USING (VALUES (1), (1)) s (id) ON t.id = s.id WHEN MATCHED THEN DELETE; => error 8672")
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	history := func(seed uint64) string {
		c := startWith(t, sqlsim.Config{Seed: seed, CaptureInterval: -1}, twoRows)
		return c.changesOf(strings.Repeat("UPDATE t SET id = id + 1; UPDATE t SET u = u;", 20), "*") + c.show("SELECT NEWID(), id FROM cdc.dbo_t_CT")
	}
	first := history(7)
	assert.Equal(t, first, history(7))
	assert.NotEqual(t, first, history(8))
}

func TestWhatOrderByLeavesOpenIsShuffled(t *testing.T) {
	c := start(t, "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b)); INSERT t VALUES (1, 1), (1, 2), (2, 3)")
	const tied = "1; 2; 3,2; 1; 3"
	for query, want := range map[string]string{
		"SELECT b FROM t WHERE a = 1":                            "1; 2,2; 1",
		"SELECT TOP 1 b FROM t":                                  "1,2,3",
		"SELECT b FROM t ORDER BY a":                             tied,
		"SELECT b FROM t ORDER BY a + 0":                         tied,
		"SELECT b FROM t ORDER BY a, b":                          "1; 2; 3",
		"SELECT COUNT(*) FROM t GROUP BY a":                      "1; 2,2; 1",
		"SELECT 1 UNION ALL SELECT 2":                            "1; 2,2; 1",
		"SELECT y.b FROM t x JOIN t y ON x.b = y.b ORDER BY x.a": tied,
	} {
		seen := map[string]bool{}
		for range 40 {
			seen[c.show(query)] = true
		}
		assert.ElementsMatch(t, strings.Split(want, ","), slices.Collect(maps.Keys(seen)), query)
	}
}

func TestALargeShuffledResultHasEveryRowOnce(t *testing.T) {
	c := start(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT t SELECT value FROM GENERATE_SERIES(1, 5000)")
	const query = "SELECT id FROM t WHERE id <= 1024 OR id BETWEEN 2001 AND 2100 OR id > 4000"
	shuffled, ordered := strings.Split(c.show(query), "; "), strings.Split(c.show(query+" ORDER BY id"), "; ")
	assert.Len(t, ordered, 2124)
	assert.NotEqual(t, ordered, shuffled)
	assert.ElementsMatch(t, ordered, shuffled)
}

func TestSortsAndScansAreCounted(t *testing.T) {
	c := start(t, twoRows+"; SELECT * FROM t ORDER BY id + u")
	for _, tc := range []struct {
		query        string
		sorts, scans int64
	}{
		{"SELECT * FROM t WHERE id > 1", 0, 0},
		{"SELECT * FROM t ORDER BY id DESC", 0, 0},
		{"SELECT * FROM sys.tables, cdc.lsn_time_mapping ORDER BY name", 0, 0},
		{"SELECT * FROM cdc.dbo_t_CT WHERE __$start_lsn > 0x01 ORDER BY __$start_lsn, __$command_id, __$seqval, __$operation", 0, 0},
		{"SELECT * FROM cdc.dbo_t_CT WHERE __$start_lsn > 0x01 ORDER BY __$start_lsn, __$seqval", 1, 0},
		{"SELECT * FROM t WHERE id + 0 = 1", 1, 1},
	} {
		c.exec(tc.query)
		assert.Equal(t, struct{ Sorts, Scans int64 }{tc.sorts, tc.scans}, c.server.Counts(), tc.query)
	}
}
