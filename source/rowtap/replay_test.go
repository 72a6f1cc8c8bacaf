package rowtap

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/arrowconv"
)

// replayServer logs anyone in, over an in-memory pipe, and answers each request with the next bytes it is given.
type replayServer struct {
	*sql.DB
	replies chan []byte
	dials   int
}

// hangUp, as a reply's last byte, drops the connection instead of being sent.
const hangUp = "\x00hang up"

func newReplayServer(t testing.TB) *replayServer {
	connector, err := mssql.NewConnector("sqlserver://u:p@127.0.0.1:1?encrypt=disable&packet+size=32767")
	require.NoError(t, err)
	s := &replayServer{replies: make(chan []byte, 1)}
	connector.Dialer = s
	s.DB = sql.OpenDB(connector)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func (s *replayServer) DialContext(context.Context, string, string) (net.Conn, error) {
	s.dials++
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		prelogin := unhex("01 0006 0001 FF 02") // One option: encryption is not supported.
		loginAck := unhex("AD 0A00 01 74000004 00 0D000000" + done(tokenDone, 0, 0))
		for request := 0; skipMessage(server) == nil; request++ {
			var reply []byte
			switch request {
			case 0:
				reply = packets(prelogin)
			case 1:
				reply = packets(loginAck)
			default:
				reply = <-s.replies
			}
			sent, drop := strings.CutSuffix(string(reply), hangUp)
			if _, err := io.WriteString(server, sent); err != nil || drop {
				return
			}
		}
	}()
	return client, nil
}

func skipMessage(r io.Reader) error {
	for header := make([]byte, headerBytes); ; {
		if _, err := io.ReadFull(r, header); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, r, int64(binary.BigEndian.Uint16(header[2:]))-headerBytes); err != nil || header[1]&statusLast != 0 {
			return err
		}
	}
}

// cut frames payload as packets that end at the given offsets, and at its end.
func cut(payload []byte, offsets ...int) (framed []byte) {
	start := 0
	for _, end := range append(offsets, len(payload)) {
		status := byte(0)
		if end == len(payload) {
			status = statusLast
		}
		framed = binary.BigEndian.AppendUint16(append(framed, packetTypeReply, status), uint16(headerBytes+end-start))
		framed, start = append(append(framed, 0, 0, 0, 0), payload[start:end]...), end
	}
	return framed
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

func done(token byte, status uint16, rows uint64) string {
	return hex.EncodeToString(le.AppendUint64(le.AppendUint16(le.AppendUint16([]byte{token}, status), 0xC1), rows))
}

func errorToken(number uint32, message string) string {
	body := le.AppendUint16(append(le.AppendUint32(nil, number), 1, 13), uint16(len(message)))
	for _, unit := range utf16.Encode([]rune(message)) {
		body = le.AppendUint16(body, unit)
	}
	body = append(body, 0, 0, 1, 0, 0, 0) // no server, no procedure, line 1
	return hex.EncodeToString(append(le.AppendUint16([]byte{tokenError}, uint16(len(body))), body...))
}

// collected is a Sink that keeps rows as Go values.
type collected struct {
	*arrowconv.Decoder
	wire []arrowconv.Wire
	rows [][]any
}

func collect(t testing.TB, types ...arrowconv.Type) *collected {
	columns := make([]arrowconv.Column, len(types))
	for i, typ := range types {
		columns[i] = arrowconv.Column{Name: typ.String(), Type: typ}
	}
	decoder, err := arrowconv.NewDecoder(columns)
	require.NoError(t, err)
	return &collected{Decoder: decoder}
}

func (c *collected) Bind(wire []arrowconv.Wire) error {
	c.wire, c.rows = wire, nil
	return c.Decoder.Bind(wire)
}

func (c *collected) Add(buf []byte, cells [][]arrowconv.Cell) error {
	if err := c.Decoder.Add(buf, cells); err != nil {
		return err
	}
	return c.Flush(func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			row := make([]any, batch.NumCols())
			for n, column := range batch.Columns() {
				row[n] = goValue(column, i)
			}
			c.rows = append(c.rows, row)
		}
		return nil
	})
}

const instantLayout = "2006-01-02 15:04:05.999999"

func goValue(column arrow.Array, i int) any {
	if column.IsNull(i) {
		return nil
	}
	switch a := column.(type) {
	case *array.Boolean:
		return a.Value(i)
	case *array.Int32:
		return int64(a.Value(i))
	case *array.Int64:
		return a.Value(i)
	case *array.Float32:
		return float64(a.Value(i))
	case *array.Float64:
		return a.Value(i)
	case *array.Decimal128:
		return string(arrowconv.AppendDecimal(nil, a.Value(i), int(a.DataType().(*arrow.Decimal128Type).Scale)))
	case *array.Timestamp:
		return a.Value(i).ToTime(arrow.Microsecond).Format(instantLayout)
	case *array.Binary:
		return hex.EncodeToString(a.Value(i))
	}
	return strings.Clone(column.ValueStr(i))
}
