package source

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAlterations(t *testing.T) {
	for text, want := range map[string]string{
		"ALTER TABLE t ALTER COLUMN a NVARCHAR (20) NOT NULL":                      "[{a nvarchar(20) }]",
		"alter table t alter column[a]]b][decimal](9, 2)":                          "[{a]b decimal(9,2) }]",
		"ALTER TABLE t ALTER COLUMN a varchar(MAX) COLLATE Greek_CI_AS":            "[{a varchar(max) Greek_CI_AS}]",
		"ALTER TABLE t ALTER COLUMN a datetime2":                                   "[{a datetime2(7) }]",
		"ALTER TABLE t ALTER COLUMN a dbo.Phone":                                   "[{a  }]",
		"ALTER TABLE t ALTER COLUMN a ADD MASKED WITH (FUNCTION = 'default()')":    "[]",
		"ALTER TABLE t ADD b int /* ALTER COLUMN a bit */ -- ALTER COLUMN a bit\n": "[]",
	} {
		statement := DDL{text: comments.ReplaceAllStringFunc(text, blankUnlessName)}
		require.Equal(t, want, fmt.Sprint(statement.Alterations()), text)
	}
	require.Equal(t, []Alteration{{}}, DDL{text: "EXEC something", altersColumn: true}.Alterations(), "what cannot be read may have done anything")
}

func TestAddedColumns(t *testing.T) {
	for text, want := range map[string][]string{
		"ALTER TABLE dbo.t ADD a int, [b, c] decimal(9, 2) DEFAULT (f(1, ssn))":      {"a", "b, c"},
		"alter table [db].[dbo].[t]add a [x, ssn], CONSTRAINT u UNIQUE (a, ssn ASC)": {"a"},
		"ALTER TABLE t DROP COLUMN a, ssn2":                                          nil,
		"ALTER TABLE t ALTER COLUMN a ADD SPARSE":                                    nil,
	} {
		require.Equal(t, want, DDL{text: text}.addedColumns(), text)
	}
}

func TestClockChanges(t *testing.T) {
	at := func(clock string) time.Time {
		reading, err := time.Parse(time.TimeOnly, clock)
		require.NoError(t, err)
		return reading
	}
	for _, c := range []struct {
		earlier, later string
		minutes        int
	}{
		{"01:57:00", "03:02:00", 60}, {"01:59:59", "01:00:01", -60}, {"01:57:00", "02:02:00", 0},
		{"13:57:00", "15:02:00", 0}, {"01:30:00", "02:32:00", 0},
	} {
		require.Equal(t, c.minutes, clockChange(at(c.earlier), at(c.later)), "%+v", c)
	}
}
