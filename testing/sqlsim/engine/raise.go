package engine

import (
	"math"
	"regexp"
	"slices"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// firstUserError is the number of an error that RAISERROR makes from a text.
const firstUserError = 50000

func (c *compiler) throw(st *ast.ThrowStatement) failure {
	if st.ErrorNumber == nil {
		if c.session.caught == nil {
			return failAt(15, 10704, "To rethrow an error, a THROW statement must be used inside a CATCH block.")
		}
		return failure{c.session.caught}
	}
	number := int(c.constantInt(st.ErrorNumber))
	if number < firstUserError || number > math.MaxInt32 {
		return fail(35100, "Error number %d in the THROW statement is outside the valid range of 50000 to 2147483647.", number)
	}
	err := sqltype.Errorf(number, "%s", c.constantText(st.Message))
	err.State = int(c.constantInt(st.State))
	return failure{err}
}

// raised is an error from RAISERROR, which unlike THROW never ends the batch.
type raised struct{ error }

func (r raised) Unwrap() error { return r.error }

var placeholder = regexp.MustCompile(`%(I64)?.?`)

func (c *compiler) raiseError(st *ast.RaiseErrorStatement) {
	if !c.scalar(st.FirstParameter).typ.Kind.IsString() {
		panic(unsupported("RAISERROR with a message number"))
	}
	arguments := st.OptionalParameters
	message := placeholder.ReplaceAllStringFunc(c.constantText(st.FirstParameter), func(verb string) string {
		switch {
		case verb == "%%":
			return "%"
		case !slices.Contains([]string{"%s", "%d", "%i", "%I64d"}, verb):
			panic(unsupported("the format %s in RAISERROR", verb))
		case len(arguments) == 0:
			return "(null)"
		}
		argument := arguments[0]
		if arguments = arguments[1:]; c.scalar(argument).eval() == nil {
			return "(null)"
		}
		return c.constantText(argument)
	})
	err := sqltype.Errorf(firstUserError, "%s", message).WithSeverity(int(c.constantInt(st.SecondParameter)))
	switch err.State = int(c.constantInt(st.ThirdParameter)); {
	case err.Severity > 18:
		panic(unsupported("RAISERROR above severity 18"))
	case err.Severity > 10:
		panic(failure{raised{err}})
	}
	c.session.out.Message(err, st.StartLine)
}
