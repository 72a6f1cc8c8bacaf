package sqlsim_test

import (
	"encoding/binary"
	"flag"
	"io"
	"net"
	"slices"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/sqlsim"
)

var benchmarkRows = flag.Int64("rows", 2_000_000, "the size of the benchmarks' tables")

const lineitemScript = `CREATE TABLE t (
	l_orderkey bigint NOT NULL, l_partkey int NOT NULL, l_suppkey int NOT NULL, l_linenumber int NOT NULL,
	l_quantity decimal(15,2) NOT NULL, l_extendedprice decimal(15,2) NOT NULL, l_discount decimal(15,2) NOT NULL,
	l_tax decimal(15,2) NOT NULL, l_returnflag char(1) NOT NULL, l_linestatus char(1) NOT NULL, l_shipdate date NOT NULL,
	l_commitdate date NOT NULL, l_receiptdate date NOT NULL, l_shipinstruct char(25) NOT NULL, l_shipmode char(10) NOT NULL,
	l_comment varchar(44) NOT NULL, PRIMARY KEY (l_orderkey, l_linenumber))`

func loadLineitem(b *testing.B) client {
	c, day := start(b, lineitemScript), time.Date(1996, 3, 13, 0, 0, 0, 0, time.UTC)
	began := time.Now()
	require.NoError(b, c.server.Load("shop", "t", func(yield func([]any) bool) {
		row := []any{nil, int64(155190), int64(7706), nil, "17.00", "21168.23", "0.04", "0.02", "N", "O",
			day, day, day, "DELIVER IN PERSON", "TRUCK", "regular courts above the fox"}
		for i := range *benchmarkRows {
			if row[0], row[3] = i/4, i%4; !yield(row) {
				return
			}
		}
	}))
	b.Logf("loaded %d rows in %v", *benchmarkRows, time.Since(began))
	return c
}

// drain is a client that discards its replies, so that only the server is measured.
type drain struct {
	b      *testing.B
	socket net.Conn
}

func wide(s string) []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(s)))
	return encoded
}

func newDrain(b *testing.B, server *sqlsim.Server) drain {
	socket, err := net.Dial("tcp", server.Addr())
	require.NoError(b, err)
	b.Cleanup(func() { socket.Close() })
	d := drain{b, socket}
	d.roundTrip(18, []byte{0xFF})

	login, password := make([]byte, 94), wide(sqlsim.DefaultPassword)
	login[7] = 0x74
	binary.LittleEndian.PutUint32(login[8:], 32767)
	for i, c := range password {
		password[i] = (c<<4 | c>>4) ^ 0xA5
	}
	for at, field := range map[int][]byte{40: wide("sa"), 44: password, 68: wide("shop")} {
		login[at], login[at+2] = byte(len(login)), byte(len(field)/2)
		login = append(login, field...)
	}
	d.roundTrip(16, login)
	return d
}

func (d drain) roundTrip(kind byte, payload []byte) (received int64) {
	size := 8 + len(payload)
	_, err := d.socket.Write(slices.Concat([]byte{kind, 1, byte(size >> 8), byte(size), 0, 0, 1, 0}, payload))
	for packet := make([]byte, 32767); err == nil && packet[1]&1 == 0; received += int64(size) {
		if _, err = io.ReadFull(d.socket, packet[:8]); err == nil {
			size = int(binary.BigEndian.Uint16(packet[2:]))
			_, err = io.ReadFull(d.socket, packet[8:size])
		}
	}
	require.NoError(d.b, err)
	return received
}

func benchmarkQuery(b *testing.B, server *sqlsim.Server, name, query string) {
	b.Run(name, func(b *testing.B) {
		d := newDrain(b, server)
		for b.Loop() {
			received := d.roundTrip(1, slices.Concat([]byte{4, 0, 0, 0}, wide(query)))
			require.Greater(b, received, 100**benchmarkRows, "the reply is too short to hold every row")
			b.SetBytes(received)
		}
		b.ReportMetric(float64(*benchmarkRows)*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
	})
}

func BenchmarkServeTable(b *testing.B) {
	c := loadLineitem(b)
	benchmarkQuery(b, c.server, "scan", "SELECT * FROM t")
	benchmarkQuery(b, c.server, "keyset", `SELECT * FROM t
		WHERE l_orderkey >= 0 AND (l_orderkey > 0 OR (l_orderkey = 0 AND l_linenumber > 0))
		AND l_orderkey <= 999999999 AND (l_orderkey < 999999999 OR (l_orderkey = 999999999 AND l_linenumber <= 2))
		ORDER BY l_orderkey, l_linenumber`)
}

func BenchmarkServeChanges(b *testing.B) {
	c := loadLineitem(b)
	began := time.Now()
	c.exec("SET NOCOUNT ON" + enableT + `;
		DECLARE @key bigint = 0, @last bigint = (SELECT MAX(l_orderkey) / 2 FROM t);
		WHILE @key <= @last BEGIN
			UPDATE t SET l_quantity += 1 WHERE l_orderkey BETWEEN @key AND @key + 4;
			SET @key += 5;
		END;
		EXEC sys.sp_cdc_scan`)
	b.Logf("updated and captured half of them, 20 to a transaction, in %v", time.Since(began))
	benchmarkQuery(b, c.server, "joined", `SELECT c.*, m.tran_end_time
		FROM cdc.dbo_t_CT c LEFT JOIN cdc.lsn_time_mapping m ON m.start_lsn = c.__$start_lsn
		WHERE c.__$start_lsn > 0x00 AND c.__$start_lsn <= sys.fn_cdc_get_max_lsn()
		ORDER BY c.__$start_lsn, c.__$command_id, c.__$seqval, c.__$operation`)
}

func BenchmarkSetBasedChanges(b *testing.B) {
	c := start(b, "CREATE TABLE t (id int PRIMARY KEY, name nvarchar(30), price decimal(9,2), seen datetime2)"+enableT)
	for b.Loop() {
		c.exec(`INSERT t SELECT value, CONCAT(N'item ', value), value % 1000 / 8.0, DATEADD(second, value, '2020-01-01')
			FROM GENERATE_SERIES(1, @p1);
			UPDATE t SET price += 1;
			DELETE t;
			EXEC sys.sp_cdc_scan`, *benchmarkRows)
	}
}
