package source

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLSN(t *testing.T) {
	var lsn LSN
	require.NoError(t, lsn.UnmarshalText([]byte("0x8000002A000001000000")))
	require.Equal(t, "0x8000002A000001000000", lsn.String())
	require.Equal(t, "0x8000002A000000FFFFFF", lsn.Previous().String())
	require.True(t, lsn.Previous().Before(lsn))
	require.True(t, LSN{0x7F, 0xFF}.Before(lsn))
	require.False(t, lsn.Before(lsn))
	for _, bad := range []string{"", "0x01", "0x8000002A00000100000G"} {
		require.Error(t, lsn.UnmarshalText([]byte(bad)), bad)
	}
}
