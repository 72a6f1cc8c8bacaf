package sqltype

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

var shapeNames = []string{"", "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"}

// SpatialFromText reads well-known text as a geometry or geography.
func SpatialFromText(text string, k Kind, srid int) (Value, error) {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ").Replace(strings.ToUpper(text))
	p := wktParser{tokens: strings.Fields(spaced)}
	s := p.tagged()
	if p.failed || len(p.tokens) > 0 {
		return nil, invalidSpatial(k)
	}
	return encodeShape(s, k, srid)
}

type wktParser struct {
	tokens []string
	failed bool
}

func (p *wktParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *wktParser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *wktParser) require(ok bool) { p.failed = p.failed || !ok }

func (p *wktParser) list(element func()) {
	p.require(p.accept("("))
	for more := true; more && !p.failed; more = p.accept(",") {
		element()
	}
	p.require(p.accept(")"))
}

func (p *wktParser) tagged() shape {
	kind := slices.Index(shapeNames, p.peek())
	if p.require(kind > 0); p.failed {
		return shape{}
	}
	p.tokens = p.tokens[1:]
	return p.body(byte(kind))
}

func (p *wktParser) body(kind byte) shape {
	s := shape{kind: kind}
	switch {
	case p.accept("EMPTY"):
	case kind == shapePoint || kind == shapeLineString:
		s.figures = [][]point{p.figure()}
		p.require((len(s.figures[0]) == 1) == (kind == shapePoint))
	case kind == shapePolygon:
		p.list(func() {
			ring := p.figure()
			p.require(len(ring) >= 4 && [2]float64(ring[0][:2]) == [2]float64(ring[len(ring)-1][:2]))
			s.figures = append(s.figures, ring)
		})
	case kind == shapeCollection:
		p.list(func() { s.parts = append(s.parts, p.tagged()) })
	default:
		p.list(func() {
			if kind == shapeMultiPoint && p.peek() != "(" && p.peek() != "EMPTY" {
				s.parts = append(s.parts, shape{kind: shapePoint, figures: [][]point{{p.point()}}})
			} else {
				s.parts = append(s.parts, p.body(kind-shapeMultiPoint+shapePoint))
			}
		})
	}
	return s
}

func (p *wktParser) figure() (points []point) {
	p.list(func() { points = append(points, p.point()) })
	return points
}

func (p *wktParser) point() (at point) {
	for i := range at {
		f, err := strconv.ParseFloat(p.peek(), 64)
		if err == nil {
			p.tokens = p.tokens[1:]
		} else {
			f = math.NaN()
			p.require(i >= 2)
			p.accept("NULL")
		}
		at[i] = f
	}
	return at
}

// SpatialText returns well-known text, with or without z and m.
func SpatialText(v Value, k Kind, withZM bool) (string, error) {
	s, err := decodeShape(v, k)
	if err != nil {
		return "", err
	}
	return shapeNames[s.kind] + " " + s.text(withZM), nil
}

func (s shape) text(withZM bool) string {
	var items []string
	for _, figure := range s.figures {
		points := make([]string, len(figure))
		for i, p := range figure {
			points[i] = p.text(withZM)
		}
		items = append(items, "("+strings.Join(points, ", ")+")")
	}
	for _, part := range s.parts {
		text := part.text(withZM)
		if s.kind == shapeCollection {
			text = shapeNames[part.kind] + " " + text
		}
		items = append(items, text)
	}
	switch {
	case len(items) == 0:
		return "EMPTY"
	case s.kind < shapePolygon:
		return items[0]
	}
	return "(" + strings.Join(items, ", ") + ")"
}

func (p point) text(withZM bool) string {
	n := len(p)
	for n > 2 && (!withZM || math.IsNaN(p[n-1])) {
		n--
	}
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strings.Replace(strconv.FormatFloat(p[i], 'f', -1, 64), "NaN", "NULL", 1)
	}
	return strings.Join(texts, " ")
}
