package tsql

import (
	"reflect"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(words) {
		set[word] = true
	}
	return set
}

// unimplemented names the fields of syntax nodes that the engine never looks at.
var unimplemented = wordSet(`OutputClause OutputIntoClause TableSampleClause TemporalClause ForClause
	WindowClause WithinGroupClause WindowFrameClause WindowName Percent WithTies WithApproximate Into
	ServerIdentifier LinkedServer ExecuteContext AdHocDataSource
	Encryption AsEdge AsNode AsFileTable CloneSource SelectStatement XmlNamespaces XmlSchemaCollection
	Cursor CursorDefinition PartitionRanges IgnoreRespectNulls TrimOptions JsonParameters ProcedureVariable
	DatabaseSnapshot CopyOf Hashed Distributed IsFileStream FunctionCallExists`)

var reserved = wordSet(`ADD ALL ALTER AND ANY AS ASC AUTHORIZATION BACKUP BEGIN BETWEEN BREAK BROWSE BULK BY
	CASCADE CASE CHECK CHECKPOINT CLOSE CLUSTERED COLLATE COLUMN COMMIT COMPUTE CONSTRAINT CONTAINS CONTINUE
	CREATE CROSS CURRENT CURSOR DATABASE DBCC DEALLOCATE DECLARE DEFAULT DELETE DENY DESC DISTINCT DISTRIBUTED
	DOUBLE DROP ELSE END ERRLVL ESCAPE EXCEPT EXEC EXECUTE EXISTS EXIT EXTERNAL FETCH FILE FILLFACTOR FOR
	FOREIGN FROM FULL FUNCTION GOTO GRANT GROUP HAVING HOLDLOCK IDENTITY IF IN INDEX INNER INSERT INTERSECT
	INTO IS JOIN KEY KILL LEFT LIKE LINENO MERGE NATIONAL NOCHECK NONCLUSTERED NOT NULL OF OFF OFFSETS ON OPEN
	OPTION OR ORDER OUTER OVER PERCENT PIVOT PLAN PRIMARY PRINT PROC PROCEDURE PUBLIC RAISERROR READ
	RECONFIGURE REFERENCES REPLICATION RESTORE RESTRICT RETURN REVERT REVOKE RIGHT ROLLBACK ROWCOUNT
	ROWGUIDCOL RULE SAVE SCHEMA SELECT SET SHUTDOWN SOME STATISTICS TABLE TEXTSIZE THEN TO TOP TRAN
	TRANSACTION TRIGGER TRUNCATE UNION UNIQUE UNPIVOT UPDATE USE USER VALUES VARYING VIEW WAITFOR WHEN WHERE
	WHILE WITH`)

type validator struct {
	batch   *Batch
	offsets int
}

func validate(batch *Batch, offsets int) error {
	v := validator{batch: batch}
	if err := v.walk(reflect.ValueOf(batch.Statements)); err != nil {
		return err
	}
	if v.offsets < offsets {
		return sqltype.Unsupported("OFFSET in this position")
	}
	return nil
}

func (v *validator) walk(node reflect.Value) error {
	switch node.Kind() {
	case reflect.Interface:
		return v.walk(node.Elem())
	case reflect.Slice:
		if statements, ok := node.Interface().([]ast.Statement); ok {
			if err := v.checkThrows(statements); err != nil {
				return err
			}
		}
		for i := range node.Len() {
			if err := v.walk(node.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Pointer:
		if node.IsNil() || node.Elem().Kind() != reflect.Struct {
			return nil
		}
		if err := v.check(node.Interface()); err != nil {
			return err
		}
		return v.walkFields(node.Elem())
	}
	return nil
}

func (v *validator) walkFields(node reflect.Value) error {
	for i := range node.NumField() {
		value := node.Field(i)
		if value.Kind() == reflect.Struct || value.IsZero() || !value.CanInterface() {
			continue
		}
		name := node.Type().Field(i).Name
		_, inExpression := node.Addr().Interface().(ast.ScalarExpression)
		isBody := node.Type() == reflect.TypeFor[ast.SelectFunctionReturnType]()
		if unimplemented[name] && !isBody || name == "Collation" && inExpression {
			return sqltype.Unsupported("%s in %s", name, node.Type().Name())
		}
		if err := v.walk(value); err != nil {
			return err
		}
	}
	return nil
}

func (v *validator) check(node any) error {
	switch node := node.(type) {
	case *ast.LabelStatement:
		// teesql makes a label of any stray word.
		return syntaxError(node.Value)
	case *ast.ExecuteStatement:
		// Only a batch's first statement may leave out EXEC.
		if node != v.batch.Statements[0] {
			if text := v.batch.Text(node); !strings.HasPrefix(strings.ToUpper(text), "EXEC") {
				return syntaxError(text)
			}
		}
	case *ast.CreateFunctionStatement:
		if len(v.batch.Statements) > 1 {
			return sqltype.Errorf(111, "'CREATE FUNCTION' must be the only statement in a query batch.").WithSeverity(15)
		}
	case *ast.OffsetClause:
		v.offsets++
	case *ast.ColumnReferenceExpression:
		if node.MultiPartIdentifier != nil {
			return checkNames(node.MultiPartIdentifier.Identifiers...)
		}
	case *ast.ColumnDefinition:
		return checkNames(node.ColumnIdentifier)
	case *ast.CreateTableStatement:
		if node.Definition == nil {
			return syntaxError(v.batch.Text(node))
		}
		return checkNames(node.SchemaObjectName.Identifiers...)
	case *ast.NamedTableReference:
		return checkNames(append([]*ast.Identifier{node.Alias}, node.SchemaObject.Identifiers...)...)
	case *ast.SelectScalarExpression:
		if node.ColumnName != nil {
			return checkNames(node.ColumnName.Identifier)
		}
	}
	return nil
}

// checkThrows catches a THROW that a real server would take for an alias in the
// query before it, as the word is not reserved.
func (v *validator) checkThrows(statements []ast.Statement) error {
	for i := 1; i < len(statements); i++ {
		_, throws := statements[i].(*ast.ThrowStatement)
		_, selected := statements[i-1].(*ast.SelectStatement)
		if throws && selected && !strings.HasSuffix(v.batch.Text(statements[i-1]), ";") {
			return syntaxError("THROW")
		}
	}
	return nil
}

// checkNames catches a client that forgot to quote a name.
func checkNames(names ...*ast.Identifier) error {
	for _, name := range names {
		if name != nil && name.QuoteType == "NotQuoted" && reserved[strings.ToUpper(name.Value)] {
			return sqltype.Errorf(156, "Incorrect syntax near the keyword '%s'.", name.Value).WithSeverity(15)
		}
	}
	return nil
}
