package sqlsim_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

func TestRefusedLogins(t *testing.T) {
	c := start(t, "")
	for dsn, number := range map[string]int32{
		strings.Replace(c.server.DSN("shop"), sqlsim.DefaultPassword, "wrong", 1): 18456,
		c.server.DSN("nowhere"): 4060,
	} {
		refusal, ok := errors.AsType[mssql.Error](c.open(dsn).Ping())
		require.True(t, ok)
		assert.Equal(t, number, append(refusal.All, refusal)[0].Number)
	}
}

func TestEncryptionAndPacketSizes(t *testing.T) {
	c := startWith(t, sqlsim.Config{TLS: true}, "")
	base, _, _ := strings.Cut(c.server.DSN("shop"), "&")
	long := strings.Repeat("0123456789", 10_000)
	for _, encrypt := range []string{"disable", "false", "true"} {
		for _, size := range []string{"512", "4096", "32767"} {
			other := c.connect(base + "&TrustServerCertificate=true&encrypt=" + encrypt + "&packet+size=" + size)
			assert.Equal(t, long, other.show("SELECT @p1", long), "encrypt=%s, packet size=%s", encrypt, size)
		}
	}
	plain := start(t, "")
	assert.ErrorContains(t, plain.open(strings.Replace(plain.server.DSN(""), "disable", "true", 1)).Ping(), "encryption")
}

func TestStrictEncryption(t *testing.T) {
	c := startWith(t, sqlsim.Config{TLS: true}, "")
	// Strict clients always verify, so first learn the self-signed certificate.
	probe, err := tls.Dial("tcp", c.server.Addr(), &tls.Config{InsecureSkipVerify: true})
	require.NoError(t, err)
	defer probe.Close()
	path := filepath.Join(t.TempDir(), "server.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: probe.ConnectionState().PeerCertificates[0].Raw}), 0o600))

	base, _, _ := strings.Cut(c.server.DSN("shop"), "&")
	c.connect(base + "&encrypt=strict&certificate=" + url.QueryEscape(path)).expect("SELECT DB_NAME() => shop")
}

func TestCancellingLeavesTheConnectionUsable(t *testing.T) {
	c := start(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows, err := c.conn.QueryContext(ctx, "SELECT value FROM GENERATE_SERIES(1, 2000000000)")
	require.NoError(t, err)
	defer rows.Close()
	require.True(t, rows.Next())
	cancel()
	for rows.Next() {
	}
	require.ErrorIs(t, rows.Err(), context.Canceled)
	c.expect("SELECT 1 => 1")
}

func TestAPooledConnectionIsReset(t *testing.T) {
	c := start(t, "")
	db := c.open(c.server.DSN("shop"))
	db.SetMaxOpenConns(1)
	var first, second, transactions int
	var database string
	require.NoError(t, db.QueryRow("USE master; BEGIN TRAN; SELECT @@SPID").Scan(&first))
	require.NoError(t, db.QueryRow("SELECT @@SPID, DB_NAME(), @@TRANCOUNT").Scan(&second, &database, &transactions))
	assert.Equal(t, []any{first, "shop", 0}, []any{second, database, transactions})
}

func TestAVersionedResultIsASnapshotAndBlocksNoWriter(t *testing.T) {
	c := start(t, "ALTER DATABASE shop SET READ_COMMITTED_SNAPSHOT ON;"+
		"CREATE TABLE t (id int PRIMARY KEY, filler char(500)); INSERT t SELECT value, '' FROM GENERATE_SERIES(1, 40000)")
	rows, err := c.conn.QueryContext(t.Context(), "SELECT * FROM t")
	require.NoError(t, err)
	defer rows.Close()
	require.NoError(t, c.server.Exec("shop", "DELETE t"))
	count := 0
	for rows.Next() {
		count++
	}
	require.NoError(t, rows.Err())
	assert.Equal(t, 40000, count)
}

func TestPreparedStatements(t *testing.T) {
	start(t, "").expect(`
		DECLARE @h int; EXEC sp_prepare @h OUTPUT, N'@a int', N'SELECT @a + 1'; EXEC sp_execute @h, 4 => 5
		DECLARE @h int; EXEC sp_prepexec @h OUTPUT, N'@a int', N'SELECT @a', 7; EXEC sp_unprepare @h => 7
		EXEC sp_execute 2, 1 => error 8179`)
}

func TestOnQuery(t *testing.T) {
	c := start(t, "CREATE TABLE t (a int)")
	seen := make(chan string, 2)
	c.server.OnQuery(func(sql string) {
		seen <- sql
		assert.NoError(t, c.server.Exec("shop", "INSERT t VALUES (1)"))
	})
	assert.Equal(t, "1", c.show("SELECT COUNT(*) FROM t"))
	assert.Equal(t, "2", c.show("SELECT COUNT(*) FROM t WHERE a = @p1", 1))
	c.server.OnQuery(nil)
	assert.Equal(t, "2", c.show("SELECT COUNT(*) FROM t"))
	assert.Equal(t, []string{"SELECT COUNT(*) FROM t", "SELECT COUNT(*) FROM t WHERE a = @p1"}, []string{<-seen, <-seen})
}

func TestFailNextResult(t *testing.T) {
	const query = "SELECT value FROM GENERATE_SERIES(1, @p1) ORDER BY 1"
	c := start(t, "")
	matches := func(sql string) bool { return sql == query }
	c.server.FailNextResult(matches, 2, 1205)
	c.server.FailNextResult(matches, 9, 601)
	assert.Equal(t, "7", c.show("SELECT 7"))
	assert.Equal(t, "1; 2; error 1205", c.show(query, 3))
	assert.Equal(t, "1; 2; 3; error 601", c.show(query, 3))
	assert.Equal(t, "1; 2; 3", c.show(query, 3))

	c.server.FailNextResult(matches, 2, 0)
	lines, err := c.lines(query, 3)
	assert.Equal(t, []string{"1", "2"}, lines)
	assert.ErrorContains(t, err, "EOF")
}

func TestFreeTDS(t *testing.T) {
	python := os.Getenv("SQLBERG_TEST_PYTHON")
	if python == "" {
		t.Skip("set SQLBERG_TEST_PYTHON to an interpreter that has pymssql")
	}
	c := startWith(t, sqlsim.Config{TLS: true}, `CREATE TABLE t (id int PRIMARY KEY, name nvarchar(max), price decimal(9,2),
		seen datetime2(3), tag uniqueidentifier, old text, utf8 varchar(9) COLLATE Latin1_General_100_CI_AS_SC_UTF8, data varbinary(4))`)
	host, port, err := net.SplitHostPort(c.server.Addr())
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), python, "testdata/freetds_client.py", host, port, sqlsim.DefaultPassword).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, `1|ж|12.34|2020-01-02 03:04:05.678000|00112233-4455-6677-8899-aabbccddeeff|é|😀|b'\x01\x02'
2|None|None|None|None|None|None|None
error 2627
rows after the rollback: 2
`, string(output))
}
