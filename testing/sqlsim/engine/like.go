package engine

import (
	"bytes"
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

func (c *compiler) like(n *ast.BooleanLikeExpression) *predicate {
	subject, pattern := c.toString(c.scalar(n.FirstExpression)), c.toString(c.scalar(n.SecondExpression))
	common, escape := c.commonType(subject, pattern), rune(-1)
	if n.EscapeExpression != nil {
		runes := []rune(c.constantText(n.EscapeExpression))
		if len(runes) != 1 {
			panic(fail(506, "The invalid escape character \"%s\" was specified in a LIKE predicate.", string(runes)))
		}
		escape = common.Collation.Fold(runes[0])
	}
	fold := func(v value, t *sqltype.Type) []rune {
		runes := []rune(sqltype.DecodeString(v, t))
		for i, r := range runes {
			runes[i] = common.Collation.Fold(r)
		}
		return runes
	}
	var compiledFrom value
	var elements []likeElement
	matched := strict(bitType, func(v []value) value {
		if !bytes.Equal(v[1], compiledFrom) {
			compiledFrom, elements = v[1], parseLike(fold(v[1], pattern.typ), escape)
		}
		// Trailing spaces count in Unicode patterns only.
		return sqltype.Bool(matchLike(elements, fold(v[0], subject.typ)) ||
			!common.Kind.IsUnicode() && matchLike(elements, fold(sqltype.TrimSpaces(v[0], subject.typ), subject.typ)))
	}, subject, pattern)
	return c.compare(equal, matched, literal(bitType, value{1}))
}

// likeElement accepts one character. The nil element is %.
type likeElement func(rune) bool

func parseLike(pattern []rune, escape rune) (elements []likeElement) {
	for i := 0; i < len(pattern); i++ {
		r := pattern[i]
		element := likeElement(func(other rune) bool { return other == r })
		switch end := slices.Index(pattern[i:], ']'); {
		case r == escape && i+1 < len(pattern):
			i++
			r = pattern[i]
		case r == '%':
			element = nil
		case r == '_':
			element = func(rune) bool { return true }
		case r == '[' && end > 0:
			element = likeSet(pattern[i+1 : i+end])
			i += end
		}
		elements = append(elements, element)
	}
	return elements
}

func likeSet(set []rune) likeElement {
	negated := len(set) > 0 && set[0] == '^'
	if negated {
		set = set[1:]
	}
	return func(r rune) bool {
		for i := 0; i < len(set); i++ {
			low, high := set[i], set[i]
			if i+2 < len(set) && set[i+1] == '-' {
				i += 2
				high = set[i]
			}
			if r >= low && r <= high {
				return !negated
			}
		}
		return negated
	}
}

func matchLike(elements []likeElement, subject []rune) bool {
	e, s := 0, 0
	// After a mismatch, the latest % takes one more character.
	retryElement, retrySubject := -1, 0
	for s < len(subject) {
		switch {
		case e < len(elements) && elements[e] == nil:
			e++
			retryElement, retrySubject = e, s
		case e < len(elements) && elements[e](subject[s]):
			e, s = e+1, s+1
		case retryElement < 0:
			return false
		default:
			retrySubject++
			e, s = retryElement, retrySubject
		}
	}
	return !slices.ContainsFunc(elements[e:], func(element likeElement) bool { return element != nil })
}
