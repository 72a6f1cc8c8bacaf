package engine

import (
	"math"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

const unlimitedTextSize = math.MaxInt32

// settings holds the SET options that have an effect.
type settings struct {
	isolation      string
	noCount        bool
	abortOnError   bool
	textSize       int
	lockTimeout    int
	identityInsert int // a table's id
}

var defaultSettings = settings{isolation: isolationCommitted, textSize: unlimitedTextSize, lockTimeout: -1}

// setOption runs a SET statement, and reports whether this was one.
func (s *Session) setOption(f *frame, statement ast.Statement) bool {
	switch st := statement.(type) {
	case *ast.PredicateSetStatement:
		for option := range strings.SplitSeq(st.Options, ", ") {
			s.settings.toggle(option, st.IsOn)
		}
	case *ast.SetTransactionIsolationLevelStatement:
		s.settings.isolation = st.Level
	case *ast.SetTextSizeStatement:
		switch size := int(s.compiler(f).constantInt(st.TextSize)); {
		case size < 0:
			s.settings.textSize = unlimitedTextSize
		case size == 0:
			s.settings.textSize = 4096
		default:
			s.settings.textSize = size
		}
	case *ast.SetIdentityInsertStatement:
		_, t := s.compiler(f).storedTable(st.Table, permissionAlter)
		if s.settings.identityInsert = 0; st.IsOn {
			s.settings.identityInsert = t.id
		}
	case *ast.SetCommandStatement:
		for _, command := range st.Commands {
			s.setCommand(f, command)
		}
	default:
		return false
	}
	return true
}

func (s *settings) toggle(option string, on bool) {
	switch option {
	case "NoCount":
		s.noCount = on
	case "XactAbort":
		s.abortOnError = on
	case "ArithAbort", "AnsiNullDfltOn", "CursorCloseOnCommit":
	case "AnsiNulls", "AnsiPadding", "AnsiWarnings", "ConcatNullYieldsNull", "QuotedIdentifier":
		if !on {
			panic(unsupported("turning %s off", option))
		}
	default:
		if on {
			panic(unsupported("turning %s on", option))
		}
	}
}

func (s *Session) setCommand(f *frame, command ast.SetCommand) {
	general, ok := command.(*ast.GeneralSetCommand)
	if !ok {
		panic(unsupportedNode(command))
	}
	c := s.compiler(f)
	switch setting := strings.ToLower(general.CommandType + " " + c.constantText(general.Parameter)); {
	case general.CommandType == "LockTimeout":
		s.settings.lockTimeout = int(c.constantInt(general.Parameter))
	case general.CommandType == "DeadlockPriority":
	case setting == "dateformat mdy", setting == "dateformat ymd", setting == "datefirst 7", setting == "language us_english":
	default:
		panic(unsupported("SET %s", setting))
	}
}
