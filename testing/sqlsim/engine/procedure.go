package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// Argument is an argument of a procedure. Its name may be empty.
type Argument struct {
	Name    string
	Type    *sqltype.Type
	Value   sqltype.Value
	Output  bool
	Default bool
}

func (a *Argument) as(t *sqltype.Type) value {
	check(sqltype.CheckConversion(a.Type, t, false))
	return must(sqltype.Convert(a.Value, a.Type, t, sqltype.Conversion{}))
}

// text returns "" for an argument that is NULL or absent.
func (a *Argument) text() string {
	if a == nil || a.Value == nil {
		return ""
	}
	return must(sqltype.Format(a.Value, a.Type, 0))
}

// integer returns fallback for an argument that is NULL or absent.
func (a *Argument) integer(fallback int) int {
	if a == nil || a.Value == nil {
		return fallback
	}
	return int(sqltype.Int64(a.as(sqltype.Of(sqltype.BigInt))))
}

type preparedStatement struct{ sql, parameters string }

// Call runs a remote procedure call. Before it starts, it gives announce the
// statement that the call carries, or else the procedure's name.
func (s *Session) Call(ctx context.Context, procedure string, arguments []Argument, announce func(sql string)) {
	s.cancelled = ctx.Done()
	name := nameFromParts(splitName(procedure))
	text := procedure
	// A call with bad arguments is reported when it runs.
	if err := attempt(func() { text = s.dynamicStatement(name, arguments).sql }); err != nil || text == "" {
		text = procedure
	}
	announce(text)
	s.invoke(&frame{}, 1, func(inner *frame) flow { return s.callProcedure(inner, name, arguments) }, func() {
		for i, a := range arguments {
			if a.Output {
				s.out.ReturnValue(i, a.Name, a.Type, a.Value)
			}
		}
	})
}

// invoke runs a procedure in a frame of its own, and if it returns calls returned.
func (s *Session) invoke(outer *frame, line int, body func(*frame) flow, returned func()) (next flow) {
	inner := &frame{variables: map[string]*variable{}, inProcedure: true}
	db, settings := s.db, s.settings
	if err := attempt(func() { next = body(inner) }); err != nil {
		next = s.report(inner, err, line)
	}
	s.db, s.settings = db, settings
	if next < flowThrow {
		next = flowNext
		if !outer.inProcedure {
			s.out.ReturnStatus(s.lastError)
		}
		returned()
	}
	outer.failed = outer.failed || inner.failed
	if !outer.inProcedure {
		s.out.Done(Completion{Command: commandExecute, OfProcedure: true, Failed: next == flowAbort})
	}
	return next
}

func (s *Session) executeStatement(f *frame, spec *ast.ExecuteSpecification) flow {
	c := s.compiler(f)
	if list, ok := spec.ExecutableEntity.(*ast.ExecutableStringList); ok {
		var sql strings.Builder
		for _, part := range list.Strings {
			sql.WriteString(c.constantText(part))
		}
		return s.invoke(f, spec.StartLine, func(inner *frame) flow {
			return s.runDynamic(inner, preparedStatement{sql: sql.String()}, nil)
		}, func() {})
	}
	call := spec.ExecutableEntity.(*ast.ExecutableProcedureReference)
	arguments := make([]Argument, len(call.Parameters))
	for i, p := range call.Parameters {
		a := &arguments[i]
		if a.Output = p.IsOutput; p.Variable != nil {
			a.Name = p.Variable.Name
		}
		if _, a.Default = p.ParameterValue.(*ast.DefaultLiteral); !a.Default {
			e := c.scalar(p.ParameterValue)
			a.Type, a.Value = e.typ, e.eval()
		}
	}
	name := nameOf(call.ProcedureReference.ProcedureReference.Name)
	return s.invoke(f, spec.StartLine, func(inner *frame) flow { return s.callProcedure(inner, name, arguments) }, func() {
		for i, p := range call.Parameters {
			if reference, ok := p.ParameterValue.(*ast.VariableReference); ok && p.IsOutput {
				f.variable(reference.Name).value = arguments[i].Value
			}
		}
		if spec.Variable != nil {
			status := f.variable(spec.Variable.Name)
			status.value = must(sqltype.FromGo(s.lastError, status.typ))
		}
	})
}

// dynamicStatement returns the statement of a call to one of the procedures that run T-SQL.
func (s *Session) dynamicStatement(name objectName, arguments []Argument) preparedStatement {
	unicode := func(i int) string {
		if i >= len(arguments) {
			return ""
		}
		if a := arguments[i]; a.Default || !a.Type.Kind.IsUnicode() && a.Value != nil {
			panic(fail(214, "Procedure expects parameter '@statement' of type 'ntext/nchar/nvarchar'."))
		}
		return arguments[i].text()
	}
	switch strings.ToLower(name.name) {
	case "sp_executesql":
		return preparedStatement{sql: unicode(0), parameters: unicode(1)}
	case "sp_prepare", "sp_prepexec":
		return preparedStatement{sql: unicode(2), parameters: unicode(1)}
	case "sp_execute":
		handle := bind(name, arguments[:min(1, len(arguments))], "@handle!")["@handle"].integer(0)
		statement, ok := s.prepared[handle]
		if !ok {
			panic(fail(8179, "Could not find prepared statement with handle %d.", handle))
		}
		return statement
	}
	return preparedStatement{}
}

func (s *Session) callProcedure(f *frame, name objectName, arguments []Argument) flow {
	if name.database != "" {
		s.db = s.enter(name.database)
	}
	if !same(name.schema, "sys") && !same(name.schema, "dbo") {
		panic(noSuchProcedure(name))
	}
	s.lastError = 0
	statement := s.dynamicStatement(name, arguments)
	from := func(i int) []Argument { return arguments[min(i, len(arguments)):] }
	switch procedure := strings.ToLower(name.name); procedure {
	case "sp_executesql":
		return s.runDynamic(f, statement, from(2))
	case "sp_execute":
		return s.runDynamic(f, statement, from(1))
	case "sp_prepare", "sp_prepexec":
		handle := bind(name, arguments[:min(3, len(arguments))], "@handle! @params! @stmt!")["@handle"]
		s.lastHandle++
		s.prepared[s.lastHandle] = statement
		handle.Value = must(sqltype.FromGo(s.lastHandle, handle.Type))
		if procedure == "sp_prepexec" {
			return s.runDynamic(f, statement, from(3))
		}
	case "sp_unprepare":
		delete(s.prepared, bind(name, arguments, "@handle!")["@handle"].integer(0))
	case "sp_cdc_help_change_data_capture":
		s.done(f, commandSelect, s.send(s.compiler(f).describeCapture(bind(name, arguments, "@source_schema @source_name"))))
	case "sp_configure":
		s.configure(f, bind(name, arguments, "@configname @configvalue"))
	case "sp_cdc_help_jobs":
		bind(name, arguments, "")
		s.done(f, commandSelect, s.send(s.compiler(f).describeJobs()))
	default:
		p, ok := systemProcedures[procedure]
		if procedure == s.engine.enabler && s.db.id == msdbID {
			p.parameters, p.run = "@db_name!", (*compiler).enableCDCForProvider
		} else if !ok {
			panic(noSuchProcedure(name))
		}
		s.engine.exclusively(func() { p.run(s.compiler(f), bind(name, arguments, p.parameters)) })
	}
	return flowNext
}

func noSuchProcedure(name objectName) failure {
	return fail(2812, "Could not find stored procedure '%s'.", name.name)
}

// parameters maps lower-case parameter names to the arguments that were given.
type parameters map[string]*Argument

// systemProcedures change the database, and run under the writing lock.
var systemProcedures = map[string]struct {
	parameters string
	run        func(*compiler, parameters)
}{
	"sp_cdc_enable_db":  {"", (*compiler).enableDatabaseCDC},
	"sp_cdc_disable_db": {"", (*compiler).disableDatabaseCDC},
	"sp_cdc_enable_table": {"@source_schema! @source_name! @capture_instance @supports_net_changes @role_name! " +
		"@index_name @captured_column_list @filegroup_name @allow_partition_switch", (*compiler).enableTableCDC},
	"sp_cdc_disable_table":        {"@source_schema! @source_name! @capture_instance!", (*compiler).disableTableCDC},
	"sp_cdc_add_job":              {"@job_type! @start_job @maxtrans @maxscans @continuous @pollinginterval @retention @threshold", (*compiler).addJob},
	"sp_cdc_change_job":           {"@job_type @maxtrans @maxscans @continuous @pollinginterval @retention @threshold", (*compiler).changeJob},
	"sp_cdc_drop_job":             {"@job_type!", (*compiler).dropJob},
	"sp_cdc_start_job":            {"@job_type", (*compiler).startJob},
	"sp_cdc_stop_job":             {"@job_type", (*compiler).stopJob},
	"sp_cdc_scan":                 {"@maxtrans @maxscans @continuous @pollinginterval", (*compiler).scanNow},
	"sp_cdc_cleanup_change_table": {"@capture_instance! @low_water_mark! @threshold", (*compiler).cleanUpChangeTable},
	"sp_rename":                   {"@objname! @newname! @objtype", (*compiler).rename},
	"sp_addrolemember": {"@rolename! @membername!", func(c *compiler, p parameters) {
		c.setMembership(p["@rolename"].text(), p["@membername"].text(), true)
	}},
}

// bind matches arguments to a signature: parameter names, the required ones ending in '!'.
func bind(procedure objectName, arguments []Argument, signature string) parameters {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(signature, "!", "")))
	if len(arguments) > len(names) {
		panic(fail(8144, "Procedure or function %s has too many arguments specified.", procedure.name))
	}
	bound := parameters{}
	for i := range arguments {
		a, name := &arguments[i], names[i]
		if a.Name != "" {
			if name = strings.ToLower(a.Name); !slices.Contains(names, name) {
				panic(fail(8145, "%s is not a parameter for procedure %s.", a.Name, procedure.name))
			}
		}
		if !a.Default {
			bound[name] = a
		}
	}
	for i, parameter := range strings.Fields(signature) {
		if strings.HasSuffix(parameter, "!") && bound[names[i]] == nil {
			panic(fail(201, "Procedure or function '%s' expects parameter '%s', which was not supplied.", procedure.name, names[i]))
		}
	}
	return bound
}

func (s *Session) runDynamic(f *frame, statement preparedStatement, arguments []Argument) flow {
	const mostParameters = 2098
	if len(arguments) > mostParameters {
		panic(fail(8003, "The incoming request has too many parameters. The server supports a maximum of 2100 parameters."))
	}
	f.batch = must(s.engine.parser.Parse(statement.sql))
	var signature strings.Builder
	if strings.TrimSpace(statement.parameters) != "" {
		c := s.compiler(f)
		for _, element := range s.parameterList(statement.parameters) {
			name := element.VariableName.Value
			f.variables[strings.ToLower(name)] = &variable{typ: c.dataType(element.DataType, 1)}
			signature.WriteString(name + "! ")
		}
	}
	bound := bind(objectName{name: "sp_executesql"}, arguments, signature.String())
	declared := maps.Clone(f.variables)
	for name, v := range declared {
		v.value = bound[name].as(v.typ)
	}
	next := s.runAll(f, f.batch.Statements)
	for name, v := range declared {
		if a := bound[name]; a.Output {
			a.Value = (&Argument{Type: v.typ, Value: v.value}).as(a.Type)
		}
	}
	return next
}

// parameterList parses "@a int, @b nvarchar(10) OUTPUT", which but for OUTPUT is a DECLARE.
func (s *Session) parameterList(text string) []*ast.DeclareVariableElement {
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(text, ",", " , ")), func(word string) bool {
		return same(word, "OUTPUT") || same(word, "OUT")
	})
	batch := must(s.engine.parser.Parse("DECLARE " + strings.Join(words, " ")))
	declaration, ok := batch.Statements[0].(*ast.DeclareVariableStatement)
	if !ok || len(batch.Statements) > 1 {
		panic(failAt(15, 102, "Incorrect syntax near '%s'.", text))
	}
	return declaration.Declarations
}
