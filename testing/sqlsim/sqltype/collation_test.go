package sqltype

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCollationsOnTheWire(t *testing.T) {
	for name, wire := range map[string]string{
		"SQL_Latin1_General_CP1_CI_AS":     "0904d00034",
		"SQL_Latin1_General_CP850_CI_AS":   "0904d0002a",
		"Latin1_General_CI_AS":             "0904d00000",
		"Latin1_General_CS_AS":             "0904c00000",
		"Latin1_General_BIN":               "0904000100",
		"Latin1_General_BIN2":              "0904000200",
		"Latin1_General_100_CI_AS_SC_UTF8": "0904d02400",
		"Chinese_PRC_CI_AS":                "0408d00000",
	} {
		c, ok := CollationNamed(strings.ToUpper(name))
		require.True(t, ok, name)
		assert.Equal(t, name, c.Name)
		assert.Equal(t, wire, hex.EncodeToString(c.Wire[:]), name)
	}
	_, ok := CollationNamed("Klingon_CI_AS")
	assert.False(t, ok)
}

func TestDecimalStorageSizes(t *testing.T) {
	for precision, size := range map[int]int{1: 5, 9: 5, 10: 9, 19: 9, 20: 13, 28: 13, 29: 17, 38: 17} {
		assert.Equal(t, size, DecimalOf(precision, 0).Size(), "precision %d", precision)
	}
}
