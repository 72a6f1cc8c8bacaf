package sqltype

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// shape is a geometry. The kinds are numbered as in WKB and in SQL Server's own format.
type shape struct {
	kind    byte
	figures [][]point // of a point, line string or polygon
	parts   []shape   // of the collections
}

// point is x, y, z and m. An absent z or m is NaN.
type point [4]float64

const (
	shapePoint = 1 + iota
	shapeLineString
	shapePolygon
	shapeMultiPoint
	shapeMultiLineString
	shapeMultiPolygon
	shapeCollection
)

// The property flags of a stored spatial value.
const (
	spatialHasZ = 1 << iota
	spatialHasM
	spatialValid
	spatialSinglePoint
	spatialSingleSegment
)

// The stored form flattens a geometry into three arrays: points, figures and shapes.
type (
	storedFigure struct {
		Role       byte // 0 inner ring, 1 stroke, 2 outer ring
		FirstPoint int32
	}
	storedShape struct {
		Parent, FirstFigure int32
		Kind                byte
	}
	flatShape struct {
		points  []point
		figures []storedFigure
		shapes  []storedShape
	}
)

func invalidSpatial(k Kind) *Error {
	return Errorf(6522, "A .NET Framework error occurred during execution of user-defined routine or aggregate %q: the input is not valid.", k)
}

func (f *flatShape) add(s shape, parent int32) {
	index, first := len(f.shapes), len(f.figures)
	f.shapes = append(f.shapes, storedShape{Parent: parent, FirstFigure: -1, Kind: s.kind})
	for i, figure := range s.figures {
		role := byte(1)
		if s.kind == shapePolygon {
			role = byte(2 - 2*min(i, 1))
		}
		f.figures = append(f.figures, storedFigure{role, int32(len(f.points))})
		f.points = append(f.points, figure...)
	}
	for _, part := range s.parts {
		f.add(part, int32(index))
	}
	if len(f.figures) > first {
		f.shapes[index].FirstFigure = int32(first)
	}
}

func appendFixed(v Value, fields ...any) Value {
	for _, field := range fields {
		// Append fails only on types without a fixed size.
		v, _ = binary.Append(v, binary.LittleEndian, field)
	}
	return v
}

// axes gives the stored order of x and y: geography puts latitude first.
func axes(k Kind) [2]int {
	if k == Geography {
		return [2]int{1, 0}
	}
	return [2]int{0, 1}
}

func encodeShape(s shape, k Kind, srid int) (Value, error) {
	var f flatShape
	f.add(s, -1)
	flags := byte(spatialValid)
	for _, p := range f.points {
		if k == Geography && math.Abs(p[1]) > 90 {
			return nil, invalidSpatial(k)
		}
		for i, flag := range []byte{spatialHasZ, spatialHasM} {
			if !math.IsNaN(p[2+i]) {
				flags |= flag
			}
		}
	}
	if s.kind == shapePoint && len(f.points) == 1 {
		flags |= spatialSinglePoint
	} else if s.kind == shapeLineString && len(f.points) == 2 {
		flags |= spatialSingleSegment
	}
	short := flags >= spatialSinglePoint
	v := appendFixed(nil, int32(srid), byte(1), flags)
	if !short {
		v = appendFixed(v, int32(len(f.points)))
	}
	for _, p := range f.points {
		v = appendFixed(v, p[axes(k)[0]], p[axes(k)[1]])
	}
	for i, flag := range []byte{spatialHasZ, spatialHasM} {
		for _, p := range f.points {
			if flags&flag != 0 {
				v = appendFixed(v, p[2+i])
			}
		}
	}
	if !short {
		v = appendFixed(v, int32(len(f.figures)), f.figures, int32(len(f.shapes)), f.shapes)
	}
	return v, nil
}

func decodeShape(v Value, k Kind) (shape, error) {
	if len(v) < 6 {
		return shape{}, invalidSpatial(k)
	}
	flags, r, ok := v[5], bytes.NewReader(v[6:]), true
	read := func(into any) { ok = binary.Read(r, binary.LittleEndian, into) == nil && ok }
	count := func() int {
		var n uint32
		read(&n)
		return min(int(n), len(v))
	}
	f := flatShape{figures: []storedFigure{{Role: 1}}}
	switch {
	case flags&spatialSinglePoint != 0:
		f.points, f.shapes = make([]point, 1), []storedShape{{-1, 0, shapePoint}}
	case flags&spatialSingleSegment != 0:
		f.points, f.shapes = make([]point, 2), []storedShape{{-1, 0, shapeLineString}}
	default:
		f.points = make([]point, count())
	}
	for i := range f.points {
		f.points[i] = point{2: math.NaN(), 3: math.NaN()}
		read(&f.points[i][axes(k)[0]])
		read(&f.points[i][axes(k)[1]])
	}
	for axis, flag := range []byte{spatialHasZ, spatialHasM} {
		for i := 0; flags&flag != 0 && i < len(f.points); i++ {
			read(&f.points[i][2+axis])
		}
	}
	if f.shapes == nil {
		f.figures = make([]storedFigure, count())
		read(f.figures)
		f.shapes = make([]storedShape, count())
		read(f.shapes)
	}
	if !ok || !f.consistent() {
		return shape{}, invalidSpatial(k)
	}
	return f.shape(0), nil
}

func (f *flatShape) consistent() bool {
	previous := int32(0)
	for _, figure := range f.figures {
		if figure.FirstPoint < previous || int(figure.FirstPoint) >= len(f.points) {
			return false
		}
		previous = figure.FirstPoint
	}
	return len(f.shapes) > 0 && !slices.ContainsFunc(f.shapes, func(s storedShape) bool {
		return s.Kind < shapePoint || s.Kind > shapeCollection || int(s.FirstFigure) >= len(f.figures)
	})
}

func (f *flatShape) shape(index int) shape {
	stored := f.shapes[index]
	s, endFigure := shape{kind: stored.Kind}, len(f.figures)
	for i := index + 1; i < len(f.shapes); i++ {
		if int(f.shapes[i].Parent) == index {
			s.parts = append(s.parts, f.shape(i))
		}
		if first := int(f.shapes[i].FirstFigure); first >= 0 {
			endFigure = min(endFigure, first)
		}
	}
	for i := int(stored.FirstFigure); i >= 0 && i < endFigure; i++ {
		endPoint := len(f.points)
		if i+1 < len(f.figures) {
			endPoint = int(f.figures[i+1].FirstPoint)
		}
		s.figures = append(s.figures, f.points[f.figures[i].FirstPoint:endPoint])
	}
	return s
}

// SpatialPoint makes a point. For geography, x is the longitude.
func SpatialPoint(x, y float64, k Kind, srid int) (Value, error) {
	return encodeShape(shape{kind: shapePoint, figures: [][]point{{{x, y, math.NaN(), math.NaN()}}}}, k, srid)
}

// SpatialBinary returns little-endian WKB, without z and m, as STAsBinary does.
func SpatialBinary(v Value, k Kind) (Value, error) {
	s, err := decodeShape(v, k)
	if err != nil {
		return nil, err
	}
	return s.appendWKB(nil), nil
}

func (s shape) appendWKB(v Value) Value {
	if s.kind == shapePoint && len(s.figures) == 0 {
		// WKB has no empty point.
		s.kind = shapeMultiPoint
	}
	v = appendFixed(v, byte(1), uint32(s.kind))
	if s.kind >= shapePolygon || len(s.figures) == 0 {
		v = appendFixed(v, uint32(len(s.figures)+len(s.parts)))
	}
	for _, figure := range s.figures {
		if s.kind != shapePoint {
			v = appendFixed(v, uint32(len(figure)))
		}
		for _, p := range figure {
			v = appendFixed(v, p[0], p[1])
		}
	}
	for _, part := range s.parts {
		v = part.appendWKB(v)
	}
	return v
}
