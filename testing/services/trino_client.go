package services

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// TrinoResult is a result set as Trino's protocol gives it: a value is nil, a bool, a json.Number or a
// string. Decimals, dates and times are strings, and varbinary is base64.
type TrinoResult struct {
	Columns []TrinoColumn
	Rows    [][]any
}

// TrinoColumn is a column's name and Trino type, such as "timestamp(6) with time zone".
type TrinoColumn struct{ Name, Type string }

type trinoPage struct {
	NextURI string
	Columns []TrinoColumn
	Data    [][]any
	Error   *struct{ ErrorName, Message string }
}

// Trino runs one statement to its end. Tables are named namespace.table.
func (s *Stack) Trino(ctx context.Context, statement string) (TrinoResult, error) {
	var result TrinoResult
	page, err := trinoRequest(ctx, http.MethodPost, s.trinoURL+"/v1/statement", statement)
	for ; err == nil; page, err = trinoRequest(ctx, http.MethodGet, page.NextURI, "") {
		if page.Columns != nil {
			result.Columns = page.Columns
		}
		result.Rows = append(result.Rows, page.Data...)
		if page.NextURI == "" {
			return result, nil
		}
	}
	return TrinoResult{}, fmt.Errorf("trino: %.200s: %w", statement, err)
}

func trinoRequest(ctx context.Context, method, url, body string) (*trinoPage, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Trino-User", "test")
	req.Header.Set("X-Trino-Catalog", CatalogName)
	req.Header.Set("X-Trino-Time-Zone", "UTC")
	// Without this, Trino rounds times to milliseconds.
	req.Header.Set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
		return nil, fmt.Errorf("%s: %s", resp.Status, text)
	}
	var page trinoPage
	decoder := json.NewDecoder(resp.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&page); err != nil {
		return nil, err
	}
	if page.Error != nil {
		return nil, fmt.Errorf("%s: %s", page.Error.ErrorName, page.Error.Message)
	}
	return &page, nil
}
