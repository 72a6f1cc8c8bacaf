package rowtap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/arrowconv"
)

const twoInts = "81 0100 00000000 0800 38 00 D1 01000000 D1 02000000"

func TestOnlyAConfirmedResultCounts(t *testing.T) {
	whole := packets(unhex(twoInts + done(tokenDone, doneCount, 2)))
	for name, c := range map[string]struct {
		reply []byte
		want  string
	}{
		"error after rows":     {packets(unhex(twoInts + errorToken(1205, "deadlock") + done(tokenDone, 2, 0))), "deadlock"},
		"error, unflagged":     {packets(unhex(twoInts + errorToken(601, "x") + done(tokenDoneInProc, doneCount, 2))), "broke off the result after 2 rows"},
		"failed without error": {packets(unhex(twoInts + done(tokenDoneInProc, 2|doneCount, 2))), "broke off"},
		"other count":          {packets(unhex(twoInts + done(tokenDone, doneCount, 3))), "did not confirm the 2 rows"},
		"no count":             {packets(unhex(twoInts + done(tokenDone, 0, 2))), "did not confirm the 2 rows"},
		"no done":              {packets(unhex(twoInts)), "EOF"},
		"no result":            {packets(unhex(done(tokenDone, 0, 0))), "no result"},
		"half a row":           {packets(unhex(twoInts + "D1 03")), "middle of a token"},
		"second result":        {packets(unhex(twoInts + done(tokenDone, doneMore|doneCount, 2) + twoInts)), "second result"},
		"row after the end":    {packets(unhex(twoInts + done(tokenDone, doneMore|doneCount, 2) + "D1 03000000")), "outside a result"},
		"unknown token":        {packets(unhex(twoInts + "42")), "unknown token 0x42"},
		"other type":           {packets(unhex("81 0100 00000000 0800 7F 00" + done(tokenDone, doneCount, 0))), "another type than int"},
		"bad length":           {packets(unhex("81 0100 00000000 0900 26 04 00 D1 02 0100" + done(tokenDone, doneCount, 1))), "2 bytes does not fit"},
		"socket dropped":       {append(whole[:len(whole)-13:len(whole)-13], hangUp...), "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			server, sink := newReplayServer(t), collect(t, named("int"))
			server.replies <- c.reply
			require.ErrorContains(t, Query(t.Context(), server.DB, sink, "query"), c.want)

			server.replies <- whole
			require.NoError(t, Query(t.Context(), server.DB, sink, "query"))
			require.Equal(t, [][]any{{int64(1)}, {int64(2)}}, sink.rows)
			require.Equal(t, 2, server.dials, "the failed connection must not be reused")
		})
	}
}

func TestTheServersErrorKeepsItsNumber(t *testing.T) {
	server := newReplayServer(t)
	server.replies <- packets(unhex(errorToken(208, strings.Repeat("long ", 300)) + done(tokenDone, 2, 0)))
	err, ok := errors.AsType[mssql.Error](Query(t.Context(), server.DB, collect(t, named("int")), "query"))
	require.True(t, ok)
	require.EqualValues(t, 208, err.Number)
}

type sinkFunc func() error

func (sinkFunc) Bind([]arrowconv.Wire) error            { return nil }
func (f sinkFunc) Add([]byte, [][]arrowconv.Cell) error { return f() }

func TestAPanicInTheSinkIsAnError(t *testing.T) {
	server := newReplayServer(t)
	server.replies <- packets(unhex(twoInts + done(tokenDone, doneCount, 2)))
	require.ErrorContains(t, Query(t.Context(), server.DB, sinkFunc(func() error { panic("a string") }), "query"), "a string")
}

func TestCancelEndsAQueryWhoseServerIsSilent(t *testing.T) {
	server := newReplayServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	rows := unhex(twoInts + strings.Repeat("D1 03000000", windowBytes/4))
	framed := packets(rows)
	server.replies <- framed[:len(framed)-minPacketBytes] // The end never comes.
	require.ErrorIs(t, Query(ctx, server.DB, sinkFunc(func() error { cancel(); return nil }), "query"), context.Canceled)
}

func TestValuesLargerThanTheWindow(t *testing.T) {
	large := bytes.Repeat([]byte("0123456789"), windowBytes/2)
	payload := unhex("81 0100 00000000 0900 A7 FFFF" + latin1 + "00")
	for range 2 {
		payload = append(payload, unhex("D1"+unknownSize)...)
		for rest := large; len(rest) > 0; rest = rest[min(len(rest), 8000):] {
			payload = append(le.AppendUint32(payload, uint32(min(len(rest), 8000))), rest[:min(len(rest), 8000)]...)
		}
		payload = le.AppendUint32(payload, 0)
	}
	server, sink := newReplayServer(t), collect(t, named("varchar"))
	server.replies <- packets(append(payload, unhex(done(tokenDone, doneCount, 2))...))
	require.NoError(t, Query(t.Context(), server.DB, sink, "query"))
	require.True(t, equalRows([][]any{{string(large)}, {string(large)}}, sink.rows))
}

func TestTheDriverStillHasItsTransport(t *testing.T) {
	require.NoError(t, Check(t.Context(), newReplayServer(t).DB))
	for _, other := range []any{nil, 7, &struct{ sess *int }{}, &struct {
		sess *struct {
			buf *struct{ transport io.Reader }
		}
	}{}} {
		_, err := transportOf(other)
		require.ErrorIs(t, err, errDriverChanged)
	}
}

// The vectors are whole packets that third parties published from real servers.
func TestPublishedVectors(t *testing.T) {
	text, err := os.ReadFile("../../../shared/vectors/tds.json")
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("the published TDS vectors are not beside the repository")
	}
	require.NoError(t, err)
	var file struct {
		Vectors []struct {
			ID, Kind, Hex string
			Expected      struct {
				Tokens []struct {
					Token   string
					Columns []struct{ Type, Collation string }
					Values  []any
				}
			}
		}
	}
	require.NoError(t, json.Unmarshal(text, &file))
	var streams int
	for _, vector := range file.Vectors {
		if vector.Kind != "token_stream" {
			continue // The tap is installed after the login, and never sees PRELOGIN.
		}
		streams++
		var (
			types      []arrowconv.Type
			collations []arrowconv.Collation
			rows       [][]any
		)
		for _, token := range vector.Expected.Tokens {
			for _, c := range token.Columns {
				name, _, _ := strings.Cut(c.Type, "(")
				types, collations = append(types, named(name)), append(collations, arrowconv.Collation(unhex(c.Collation)))
			}
			if token.Token == "ROW" {
				rows = append(rows, token.Values)
			}
		}
		payload := unhex(vector.Hex)[headerBytes:]
		for split := 1; split < len(payload); split++ {
			sink := collect(t, types...)
			r := &reply{in: newMessage(bytes.NewReader(cut(payload, split)), 1), sink: sink}
			require.NoError(t, r.read(), vector.ID)
			require.Equal(t, rows, sink.rows, vector.ID)
			if len(types) == 0 {
				require.Equal(t, payload, r.others, "%s must reach the driver unchanged", vector.ID)
				continue
			}
			require.NoError(t, r.complete(), vector.ID)
			for i, w := range sink.wire {
				require.Equal(t, collations[i], w.Collation, vector.ID)
			}
		}
	}
	require.NotZero(t, streams)
}

// FuzzReply runs without the tap's recover, so that any panic shows.
func FuzzReply(f *testing.F) {
	for i, c := range wireCases {
		_, payload, _ := result(c)
		f.Add(uint8(i), payload)
	}
	f.Fuzz(func(t *testing.T, column uint8, payload []byte) {
		sink := collect(t, wireCases[int(column)%len(wireCases)].typ)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if readNarrowly(packets(payload), sink) == nil {
			require.LessOrEqual(t, len(sink.rows), len(payload))
		}
		// Memory follows the bytes that arrive, and never a length that they claim.
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20+1000*len(payload)))
	})
}
