package sqltype

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// parseXML checks that s is well formed and drops its declaration. Unlike
// SQL Server it keeps the rest as it was written.
func parseXML(s string) (Value, error) {
	if strings.HasPrefix(s, "<?xml ") {
		_, s, _ = strings.Cut(s, "?>")
	}
	for decoder := xml.NewDecoder(strings.NewReader(s)); ; {
		if _, err := decoder.Token(); errors.Is(err, io.EOF) {
			return UTF16(s), nil
		} else if err != nil {
			return nil, Errorf(9400, "XML parsing: %v", err)
		}
	}
}

// parseJSON accepts an object or array and drops the space between its tokens.
func parseJSON(s string) (Value, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(s)); err != nil || !bytes.ContainsAny(compact.Bytes()[:1], "{[") {
		return nil, Errorf(13609, "JSON text is not properly formatted.")
	}
	return UTF16(compact.String()), nil
}

// parseVector keeps a vector as the text that clients without native support get.
func parseVector(s string, dimensions int) (Value, error) {
	var elements []float32
	if err := json.Unmarshal([]byte(s), &elements); err != nil {
		return nil, Errorf(13609, "JSON text is not properly formatted.")
	}
	if len(elements) != dimensions {
		return nil, Errorf(42204, "The vector dimensions %d and %d do not match.", dimensions, len(elements))
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = scientific(float64(element), 8)
	}
	return UTF16("[" + strings.Join(texts, ",") + "]"), nil
}
