package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheWidestTable(t *testing.T) {
	s := newScene(t)
	script := "CREATE TABLE dbo.Wide (id int PRIMARY KEY"
	for i := 2; i <= 1024; i++ {
		script += fmt.Sprintf(", c%d %s", i, []string{"tinyint", "varchar(2)", "bit"}[i%3])
	}
	s.create(script+"); INSERT INTO dbo.Wide (id, c2, c1024) VALUES (1, 1, 'a'), (2, NULL, NULL)", "dbo.Wide")
	s.run()
	s.change("UPDATE dbo.Wide SET c1023 = 255, c1024 = NULL; INSERT INTO dbo.Wide (id, c513) VALUES (3, 7)")
	s.run()
	s.requireEqual("dbo.Wide")
}

func TestValuesOf100MB(t *testing.T) {
	s := newScene(t)
	value := func(unit string) string { return "REPLICATE(CAST('" + unit + "' AS varchar(max)), 10000000)" }
	s.create(`EXEC sys.sp_configure N'max text repl size', -1; RECONFIGURE;
		CREATE TABLE dbo.Documents (id int PRIMARY KEY, body varchar(max));
		INSERT INTO dbo.Documents VALUES (1, `+value("0123456789")+`), (2, 'short'), (3, NULL)`, "dbo.Documents")
	s.run()
	s.change("UPDATE dbo.Documents SET body = " + value("abcdefghié") + " WHERE id = 2; DELETE FROM dbo.Documents WHERE id = 3")
	s.run()
	bodies := s.cells("dbo.Documents", "body")
	require.Len(t, bodies, 2)
	require.True(t, bodies["1"] == strings.Repeat("0123456789", 10_000_000))
	require.True(t, bodies["2"] == strings.Repeat("abcdefghié", 10_000_000))
}
