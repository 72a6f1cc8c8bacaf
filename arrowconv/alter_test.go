package arrowconv

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichAltersKeepValues(t *testing.T) {
	for change, want := range map[string]bool{
		"int>int": true, "tinyint>bigint": true, "bigint>int": false, "int>decimal(20,0)": false, "real>float": true, "float>float(24)": false,
		"decimal(9,2)>numeric(20,2)": true, "decimal(9,2)>decimal(20,3)": false, "decimal(9,2)>decimal(8,2)": false, "decimal(18,0)>decimal": true,
		"varchar(10)>varchar(max)": true, "varchar(10)>nvarchar(10)": true, "nvarchar(10)>varchar(20)": false, "varchar(max)>varchar(8000)": false,
		"char(10)>char(20)": false, "varchar(10)>char(10)": false, "binary(2)>binary(2)": true, "smallmoney>money": true,
		"datetime2(3)>datetime2": true, "datetime2>datetime2(6)": false, "datetime>datetime2": false, "time(3)>time(7)": false,
	} {
		fromText, toText, _ := strings.Cut(change, ">")
		from, err := ParseType(fromText)
		require.NoError(t, err)
		to, err := ParseType(toText)
		require.NoError(t, err)
		require.Equal(t, want, to.Keeps(from), change)
	}
}
