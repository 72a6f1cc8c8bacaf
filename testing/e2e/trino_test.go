//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlberg/sqlberg/testing/fixtures"
)

// icebergTypes has the types that Trino names differently from Iceberg.
var icebergTypes = map[string]string{
	"integer":                     "int",
	"bigint":                      "long",
	"real":                        "float",
	"timestamp(6)":                "timestamp",
	"timestamp(6) with time zone": "timestamptz",
	"varchar":                     "string",
	"varbinary":                   "binary",
}

// trino runs a statement and returns its result in the fixtures' text forms.
func trino(t *testing.T, statement string) fixtures.Table {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	result, err := stack.Trino(ctx, statement)
	require.NoError(t, err)

	var table fixtures.Table
	for _, column := range result.Columns {
		typ, renamed := icebergTypes[column.Type]
		if !renamed {
			typ = strings.ReplaceAll(column.Type, ", ", ",")
		}
		table.Columns = append(table.Columns, fixtures.Column{Name: column.Name, Type: typ})
	}
	for _, values := range result.Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i], err = trinoText(value, table.Columns[i].Type)
			require.NoError(t, err, "column %s", table.Columns[i].Name)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func trinoText(value any, icebergType string) (string, error) {
	if value == nil {
		return fixtures.Null, nil
	}
	text := fmt.Sprint(value)
	switch icebergType {
	case "float":
		f, err := strconv.ParseFloat(text, 32)
		return strconv.FormatFloat(f, 'g', -1, 32), err
	case "double":
		f, err := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(f, 'g', -1, 64), err
	case "timestamptz":
		return strings.Replace(text, " UTC", "Z", 1), nil
	case "binary":
		b, err := base64.StdEncoding.DecodeString(text)
		return fixtures.BinaryText(b), err
	}
	return text, nil
}
