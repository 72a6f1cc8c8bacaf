package sqlsim_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shopScript = `
	CREATE TABLE customers (id int IDENTITY(10, 10) PRIMARY KEY, name nvarchar(20) NOT NULL UNIQUE, tier char(1) DEFAULT 'B');
	CREATE TABLE orders (id int NOT NULL, customer int, total decimal(9,2) CHECK (total >= 0), CONSTRAINT pk PRIMARY KEY (id DESC));
	INSERT customers (name) VALUES ('Ann'), ('Bob'), ('Cy');
	INSERT orders VALUES (1, 10, 5), (2, 10, 7.5), (3, 20, 1), (4, NULL, NULL)`

func TestQueries(t *testing.T) {
	start(t, shopScript).expect(`
		SELECT * FROM customers ORDER BY name DESC => 30|Cy|B; 20|Bob|B; 10|Ann|B
		SELECT c.name, o.id FROM customers c JOIN orders o ON o.customer = c.id ORDER BY o.id => Ann|1; Ann|2; Bob|3
		SELECT c.name FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.id IS NULL => Cy
		SELECT o.id, c.name FROM orders o LEFT JOIN dbo.customers c ON c.id = o.customer AND c.name <> 'Ann' ORDER BY 1 => 1|NULL; 2|NULL; 3|Bob; 4|NULL
		SELECT customer, COUNT(*), SUM(total), AVG(total) FROM orders GROUP BY customer HAVING COUNT(total) > 0 ORDER BY 3 DESC => 10|2|12.50|6.250000; 20|1|1.00|1.000000
		SELECT MIN(id), MAX(id), COUNT_BIG(DISTINCT customer) FROM orders => 1|4|2
		SELECT MIN(id), MAX(id) FROM orders WHERE id < 4 => 1|3
		SELECT MAX(id), COUNT(*) FROM orders WHERE 1 = 0 => NULL|0
		SELECT DISTINCT TOP (2) customer FROM orders ORDER BY customer => NULL; 10
		SELECT id FROM orders ORDER BY id OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY => 2; 3
		SELECT name, (SELECT MAX(total) FROM orders WHERE customer = c.id) FROM customers c ORDER BY id => Ann|7.50; Bob|1.00; Cy|NULL
		SELECT name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = c.id) => Cy
		SELECT COUNT(*) FROM customers WHERE id IN (SELECT customer FROM orders) => 2
		SELECT COUNT(*) FROM customers WHERE id NOT IN (SELECT customer FROM orders) => 0
		SELECT name, x.id FROM customers c OUTER APPLY (SELECT TOP 1 id FROM orders WHERE customer = c.id ORDER BY id DESC) x ORDER BY name => Ann|2; Bob|3; Cy|NULL
		WITH big AS (SELECT id FROM orders WHERE total > 2) SELECT id FROM big UNION ALL SELECT 1.5 UNION SELECT 2 ORDER BY id => 1.0; 1.5; 2.0
		SELECT 6 & 3 + 1, 1 | 2 & 4, 9 - 2 * 3 - 1 WHERE ((1 + 1) * 2 = 4 OR 1 = 0) AND (SELECT 1) + 1 = 2 AND ('a') LIKE 'A' AND (1) NOT IN (2) => 3|0|2
		SELECT id FROM orders EXCEPT SELECT value FROM GENERATE_SERIES(2, 9) => 1
		SELECT name FROM customers WITH (NOLOCK) WHERE name LIKE '[a-b]%' AND name NOT LIKE '_O_' OPTION (MAXDOP 1) => Ann
		SELECT CASE id WHEN 1 THEN 'one' ELSE 'more' END, COALESCE(customer, 0), NULLIF(id, 4) FROM orders WHERE id IN (1, 4) ORDER BY id => one|10|1; more|0|NULL
		DECLARE @n int = 0, @i int = 0; WHILE @i < 3 BEGIN SET @i += 1; SELECT @n = @n + id FROM orders END; IF @n > 0 SELECT @n => 30
		BEGIN TRY INSERT orders (id) VALUES (1) END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH => 2627
		DECLARE @out int; EXEC sp_executesql N'SET @b = @a * 2', N'@a int, @b int OUTPUT', 4, @b = @out OUTPUT; SELECT @out => 8`)
}

func TestFunctions(t *testing.T) {
	start(t, "").expect(`
		SELECT CONCAT('a', NULL, 1, N'ж'), LEN('a  '), DATALENGTH(N'ab'), LEFT('abc', 2), RIGHT('abc', 5), SUBSTRING('abc', 0, 2) => a1ж|1|4|ab|abc|a
		SELECT UPPER('é'), REPLACE('aXbx', 'x', '--'), CHARINDEX('B', 'abc'), QUOTENAME('a]b'), CHAR(65), CHOOSE(2, 'a', 'b'), ISNULL(NULL, 3) => É|a--b--|2|[a]]b]|A|b|3
		SELECT ABS(-1.5), ROUND(2.345, 2), FLOOR(-1.5), CEILING(1.2), POWER(2, 10), HASHBYTES('MD5', '') => 1.5|2.350|-2|2|1024|0xD41D8CD98F00B204E9800998ECF8427E
		SELECT DATEADD(month, 1, CAST('2020-01-31' AS date)), DATEDIFF(day, '2020-01-01 23:59', '2020-01-02'), DATEPART(tzoffset, '2020-01-01 00:00 -03:30') => 2020-02-29T00:00:00Z|1|-210
		SELECT DB_NAME(), DB_ID('master'), SCHEMA_NAME(1), TYPE_NAME(189), OBJECT_ID('nothing'), SERVERPROPERTY('EngineEdition') => shop|1|dbo|timestamp|NULL|3
		SELECT DATABASEPROPERTYEX(DB_NAME(), 'Updateability'), COLLATIONPROPERTY('Japanese_CI_AS', 'CodePage') => READ_WRITE|932
		SELECT COUNT(DISTINCT id) FROM (SELECT NEWID() AS id FROM GENERATE_SERIES(1, 5)) g => 5`)
}

func TestSettings(t *testing.T) {
	start(t, "").expect(`
		SET DEADLOCK_PRIORITY LOW; SET DEADLOCK_PRIORITY -5; SET LOCK_TIMEOUT 30; SET ANSI_NULLS, NOCOUNT ON; SELECT @@LOCK_TIMEOUT => 30
		SET TEXTSIZE 5; SELECT CAST(N'abcdef' AS nvarchar(max)), N'abcdef' COLLATE DATABASE_DEFAULT => ab|abcdef
		EXEC ('SET TEXTSIZE 9'); SELECT @@TEXTSIZE => 5
		SET XACT_ABORT ON; BEGIN TRAN; SELECT 1 / 0 => error 8134
		SELECT @@TRANCOUNT => 0
		SET ANSI_NULLS OFF => error 40517`)
}

func TestWhatIsWrongOrUnknownIsRejected(t *testing.T) {
	start(t, shopScript).expect(`
		SELECT * FROM nothing => error 208
		SELECT nothing FROM orders => error 207
		SELECT id FROM orders, customers => error 209
		SELECT id, COUNT(*) FROM orders => error 8120
		SELECT @nothing => error 137
		SELECT id FROM orders LIMIT 1 => error 102
		SELECT id FROM orders ORDER BY id NULLS FIRST => error 102
		SELECT (1 => error 102
		SELECT id FROM orders WHERE (id, customer) > (1, 2) => error 102
		SELECT o.key FROM orders o => error 156
		SELECT * FROM (SELECT id FROM orders ORDER BY id) x => error 1033
		SELECT TRIM(' a') => error 195
		SELECT STRING_AGG(name, ',') FROM customers => error 195
		SELECT 1 WHERE 1 IS DISTINCT FROM 2 => error 40517
		SELECT id FROM orders FOR XML AUTO => error 40517
		SELECT 1 AS a UNION SELECT 2 ORDER BY a OFFSET 1 ROWS => error 40517
		EXEC sp_nothing => error 2812`)
}

func TestChangingRows(t *testing.T) {
	start(t, shopScript).expect(`
		INSERT customers (name) VALUES ('Di'), ('ANN ') => error 2627
		INSERT customers (name) VALUES (NULL) => error 515
		INSERT customers (id, name) VALUES (1, 'Di') => error 544
		UPDATE orders SET total = -1 => error 547
		SET IDENTITY_INSERT customers ON; INSERT customers (id, name, tier) VALUES (500, 'Di', DEFAULT); SET IDENTITY_INSERT customers OFF =>
		INSERT customers (name) VALUES ('Ed'); SELECT SCOPE_IDENTITY(), COUNT(*) FROM customers => 510|5
		UPDATE orders SET id = id + 1; SELECT @@ROWCOUNT, MIN(id) FROM orders => 4|2
		UPDATE o SET total += 1 FROM orders o JOIN customers c ON c.id = o.customer WHERE c.name = 'Ann'; SELECT SUM(total) FROM orders => 15.50
		DELETE TOP (1) FROM orders WHERE customer = 10; SELECT COUNT(*) FROM orders => 3
		TRUNCATE TABLE customers; INSERT customers (name) VALUES ('Flo'); SELECT id FROM customers => 10
		CREATE TABLE heap (a int, v rowversion); INSERT heap (a) VALUES (1), (1); UPDATE heap SET a = 2; SELECT * FROM heap ORDER BY v => 2|0x00000000000007D3; 2|0x00000000000007D4`)
}

func TestChangingDefinitions(t *testing.T) {
	start(t, shopScript+"\nGO\nCREATE SCHEMA [my sales]").expect(`
		ALTER TABLE orders ADD note varchar(5) NOT NULL CONSTRAINT df DEFAULT 'none', spare int DEFAULT 1; SELECT note, spare FROM orders WHERE id = 1 => none|NULL
		ALTER TABLE orders DROP COLUMN note => error 5074
		ALTER TABLE orders DROP CONSTRAINT df; ALTER TABLE orders DROP COLUMN note, customer =>
		ALTER TABLE orders ADD note varchar(5) COLLATE Greek_CI_AS =>
		ALTER TABLE orders ALTER COLUMN spare varchar(9) =>
		SELECT name, column_id, TYPE_NAME(user_type_id), max_length, precision, scale, is_nullable, collation_name FROM sys.columns WHERE object_id = OBJECT_ID('dbo.orders') AND column_id <> 5 ORDER BY column_id => id|1|int|4|10|0|false|NULL; total|3|decimal|5|9|2|true|NULL; note|6|varchar|5|0|0|true|Greek_CI_AS
		CREATE UNIQUE INDEX ux ON orders (spare) => error 2601
		CREATE UNIQUE INDEX ux ON orders (spare) INCLUDE (note) WHERE spare IS NOT NULL; UPDATE orders SET spare = 'x' => error 2601
		SELECT i.name, i.type_desc, i.is_primary_key, i.has_filter, c.column_id, c.key_ordinal, c.is_descending_key FROM sys.indexes i JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id WHERE i.object_id = OBJECT_ID('orders') ORDER BY i.index_id, c.index_column_id => pk|CLUSTERED|true|false|1|1|true; ux|NONCLUSTERED|false|true|5|1|false; ux|NONCLUSTERED|false|true|6|0|false
		ALTER TABLE orders DROP CONSTRAINT pk; SELECT index_id, rows FROM sys.partitions WHERE object_id = OBJECT_ID('orders') ORDER BY 1 => 0|4; 2|0
		CREATE TABLE [my sales].t (a int PRIMARY KEY NONCLUSTERED); DROP TABLE orders; DROP TABLE IF EXISTS orders =>
		SELECT s.name, t.name FROM sys.tables t JOIN sys.schemas s ON s.schema_id = t.schema_id ORDER BY 1 => dbo|customers; my sales|t
		SELECT DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, IS_NULLABLE FROM INFORMATION_SCHEMA.COLUMNS WHERE COLUMN_NAME = 'name' => nvarchar|20|NO
		ALTER DATABASE shop SET ALLOW_SNAPSHOT_ISOLATION ON; SELECT snapshot_isolation_state, recovery_model_desc FROM sys.databases WHERE database_id = DB_ID() => 1|FULL
		SELECT COUNT(recovery_fork_guid) FROM sys.database_recovery_status WHERE database_id = DB_ID() => 1`)
}

func TestTransactions(t *testing.T) {
	a := start(t, shopScript)
	b := a.connect(a.server.DSN("shop"))
	a.expect("BEGIN TRAN; INSERT orders (id) VALUES (5); SELECT COUNT(*), @@TRANCOUNT FROM orders => 5|1")
	b.expect("INSERT orders (id) VALUES (6); SELECT id FROM orders WHERE id > 4 => 6")
	a.expect("COMMIT; SELECT id FROM orders WHERE id > 4 => 6; 5")

	a.expect("BEGIN TRAN; CREATE TABLE t (a int); DELETE orders; ROLLBACK; SELECT COUNT(*), OBJECT_ID('t') FROM orders => 6|NULL")

	a.exec("BEGIN TRAN; UPDATE orders SET total = 1 WHERE id = 1")
	b.exec("UPDATE orders SET total = 2 WHERE id = 1")
	a.expect(`
		COMMIT => error 1205
		SELECT total, @@TRANCOUNT FROM orders WHERE id = 1 => 2.00|0
		SET TRANSACTION ISOLATION LEVEL SNAPSHOT; SELECT 1 FROM orders => error 3952
		ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON; BEGIN TRAN; SELECT COUNT(*) FROM orders => 6`)
	b.exec("DELETE orders")
	a.expect("SELECT COUNT(*) FROM orders; COMMIT => 6")

	tx, err := b.conn.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	result, err := tx.Exec("INSERT orders (id) VALUES (@p1), (@p2)", 1, 2)
	require.NoError(t, err)
	affected, err := result.RowsAffected()
	require.NoError(t, err)
	assert.EqualValues(t, 2, affected)
	require.NoError(t, tx.Rollback())
	b.expect("SELECT COUNT(*) FROM orders => 0")
}

// The heap has no index to seek or to take an order from, so it judges the indexed tables.
func TestSeeksFindWhatScansFind(t *testing.T) {
	c := start(t, `
		CREATE TABLE heap (a int, b varchar(3), n int NOT NULL);
		INSERT heap SELECT NULLIF(value % 7, 6), NULLIF(CHAR(65 + value % 5 + 32 * (value % 2)), 'e'), value FROM GENERATE_SERIES(1, 700);
		CREATE TABLE up (a int, b varchar(3), n int NOT NULL, UNIQUE CLUSTERED (a, b, n));
		CREATE TABLE mixed (a int, b varchar(3), n int NOT NULL, INDEX ix (a DESC, b, n DESC));
		INSERT up SELECT * FROM heap;
		INSERT mixed SELECT * FROM heap`)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	var condition func(depth int) string
	condition = func(depth int) string {
		if depth > 0 {
			return "(" + condition(random.IntN(depth)) + pick(" AND ", " AND ", " OR ") + condition(depth-1) + ")"
		}
		relation := pick("=", "=", "=", "<", "<=", ">", ">=", "<>")
		return pick("a"+relation+pick("1", "3", "3.0", "2.5", "'4'", "NULL"), "3"+relation+"a", "a IS NULL", "b IS NOT NULL",
			"b"+relation+pick("'b'", "'C '", "N'c'"), "n"+relation+"353", "a IN (5, 1, 3)")
	}
	for range 400 {
		query := fmt.Sprintf("SELECT n FROM @t WHERE %s ORDER BY %s OFFSET %s ROWS", condition(random.IntN(4)),
			pick("a, b, n", "a DESC, b DESC, n DESC", "a, b DESC, n", "b, n"), pick("0", "40"))
		want := c.show(strings.Replace(query, "@t", "heap", 1))
		require.NotContains(t, want, "error")
		for _, table := range []string{"up", "mixed"} {
			require.Equal(t, want, c.show(strings.Replace(query, "@t", table, 1)), "%s on %s", query, table)
		}
	}
}

// A row outside the range would divide by zero, if it were so much as read.
func TestKeysetRangesReadNoOtherRow(t *testing.T) {
	c := start(t, `
		CREATE TABLE t (a int, b int, inside int, PRIMARY KEY (a, b));
		INSERT t SELECT value / 10, value % 10, IIF(value BETWEEN 24 AND 41, 1, 0) FROM GENERATE_SERIES(0, 99)`)
	assert.Equal(t, "18", c.show(`SELECT COUNT(*) FROM t WHERE 1 / inside = 1
		AND a >= @p1 AND (a > @p1 OR (a = @p1 AND b > @p2))
		AND a <= CAST(@p3 AS int) AND (a < @p3 OR (a = @p3 AND b <= @p4))`, 2, 3, 4, 1))
}

func TestChinook(t *testing.T) {
	script, err := os.ReadFile("../../../shared/samples/chinook.sql")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("there is no shared/samples/chinook.sql beside the repository")
	}
	require.NoError(t, err)
	start(t, string(script)).expect(`
		SELECT COUNT(*), SUM(Total), MIN(InvoiceDate) FROM Invoice => 412|2328.60|2021-01-01T00:00:00Z
		SELECT COUNT(*) FROM PlaylistTrack p JOIN Track t ON t.TrackId = p.TrackId => 8715
		SELECT Name FROM Artist WHERE ArtistId = 6 => Antônio Carlos Jobim`)
}
