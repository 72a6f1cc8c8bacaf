// Package tsql turns the text of one batch into syntax trees.
//
// teesql does the parsing. It trips over a few valid forms and accepts some
// invalid ones, so this package rewrites the first and rejects the second. It
// also rejects clauses that the engine would otherwise silently ignore. Trees
// are cached and shared, and must not be modified.
package tsql

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/sqlc-dev/teesql/ast"
	"github.com/sqlc-dev/teesql/parser"

	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// CollateMethod is the method call that stands for COLLATE in an expression:
// x COLLATE c is parsed as x.[collate]('c'), which binds the same way.
const CollateMethod = "collate"

// Batch is a parsed batch.
type Batch struct {
	Statements []ast.Statement
	text       string // as it was parsed
	edits      []edit
}

// edit is a place where the parsed text differs from the client's.
type edit struct {
	start, end int // in the parsed text
	original   string
}

// Text returns the source of one of the batch's nodes, as the client wrote it.
func (b *Batch) Text(node any) string {
	span := node.(interface{ Frag() *ast.Fragment }).Frag()
	wide := sqltype.UTF16(b.text)
	byteOffset := func(units int) int { return len(sqltype.DecodeUTF16(wide[:min(2*units, len(wide))])) }
	at, end := byteOffset(span.StartOffset), min(byteOffset(span.EndOffset()), len(b.text))
	var text strings.Builder
	for _, e := range b.edits {
		if e.start >= at && e.end <= end {
			text.WriteString(b.text[at:e.start] + e.original)
			at = e.end
		}
	}
	return text.String() + b.text[at:end]
}

const (
	cacheEntries   = 1024
	cacheTextLimit = 64 << 10
)

// Parser parses batches and remembers recent ones. It is safe for concurrent use.
type Parser struct {
	mu    sync.Mutex
	cache map[string]*Batch
}

// Parse parses one batch.
func (p *Parser) Parse(text string) (*Batch, error) {
	p.mu.Lock()
	batch := p.cache[text]
	p.mu.Unlock()
	if batch != nil {
		return batch, nil
	}
	batch, err := parse(text)
	if err != nil || len(text) > cacheTextLimit {
		return batch, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cache == nil || len(p.cache) == cacheEntries {
		p.cache = map[string]*Batch{}
	}
	p.cache[text] = batch
	return batch, nil
}

func syntaxError(near string) error {
	return sqltype.Errorf(102, "Incorrect syntax near '%s'.", near).WithSeverity(15)
}

func parse(text string) (*Batch, error) {
	batch, offsets, err := prepare(strings.TrimPrefix(text, "\uFEFF"))
	if err != nil {
		return nil, err
	}
	script, err := parser.Parse(context.Background(), strings.NewReader(batch.text))
	if err != nil {
		return nil, sqltype.Errorf(102, "Incorrect syntax: %v.", err).WithSeverity(15)
	}
	if len(script.Batches) > 1 || script.TrailingGoCount > 0 {
		return nil, syntaxError("GO")
	}
	if len(script.Batches) == 1 {
		batch.Statements = script.Batches[0].Statements
	}
	return batch, validate(batch, offsets)
}

// prepare rewrites what teesql cannot parse and checks what it does not. It
// also counts the OFFSET clauses, as teesql drops some.
func prepare(text string) (batch *Batch, offsets int, err error) {
	var tokens []parser.Token
	for lexer := parser.NewLexer(text); ; {
		token := lexer.NextToken()
		if tokens = append(tokens, token); token.Type == parser.TokenEOF {
			break
		}
	}
	var out strings.Builder
	var edits []edit
	copied, depth, inDefinition, previous := 0, 0, false, ""
	replace := func(start, end int, with string) {
		out.WriteString(text[copied:start] + with)
		copied, edits = end, append(edits, edit{out.Len() - len(with), out.Len(), text[start:end]})
	}
	for i, token := range tokens[:len(tokens)-1] {
		word, next := token.Literal, tokens[i+1]
		if token.Type == parser.TokenString || token.Type == parser.TokenNationalString {
			if strings.Count(word, "'")%2 == 1 {
				return nil, 0, sqltype.Errorf(105, "Unclosed quotation mark after the character string %s.", word).WithSeverity(15)
			}
		} else {
			word = strings.ToUpper(word)
		}
		switch word {
		case "(":
			// teesql ends a condition that opens with a parenthesis too early, unless a sign comes first.
			if depth++; conditionStarters[previous] && operandFollowers[strings.ToUpper(afterParentheses(tokens[i:]))] {
				replace(token.Pos, token.Pos, " +")
			}
		case ")":
			depth--
		case ",":
			if follower := strings.ToUpper(next.Literal); follower == "FROM" || follower == "," || follower == "" {
				return nil, 0, syntaxError(",")
			}
		case ".":
			if next.Type == parser.TokenNumber && next.Pos == token.Pos+1 {
				replace(token.Pos, token.Pos, "0")
			}
		case "CREATE", "ALTER":
			inDefinition = true
		case "SELECT", "INSERT", "UPDATE", "DELETE", "DECLARE", "SET", "IF":
			// A foreign key's ON DELETE SET NULL does not end the definition.
			inDefinition = inDefinition && depth > 0
		case "COLLATE":
			if !inDefinition {
				replace(token.Pos, next.Pos+len(next.Literal), ".["+CollateMethod+"]('"+strings.Trim(next.Literal, "[]")+"')")
			}
		case "PASSWORD":
			if inDefinition && depth == 0 && next.Literal == "=" && tokens[i+2].Type == parser.TokenNationalString {
				replace(tokens[i+2].Pos, tokens[i+2].Pos+len("N"), "")
			}
		case "DISK":
			if next.Literal == "=" && tokens[i+2].Type == parser.TokenNationalString {
				replace(tokens[i+2].Pos, tokens[i+2].Pos+len("N"), "")
			}
		case "OFFSET":
			if next.Type == parser.TokenNumber || next.Literal == "(" || strings.HasPrefix(next.Literal, "@") {
				offsets++
			}
		case "FETCH":
			if offsets > 0 && previous != "ROW" && previous != "ROWS" {
				return nil, 0, syntaxError(token.Literal)
			}
		}
		if previous = word; depth < 0 {
			return nil, 0, syntaxError(")")
		}
	}
	if depth > 0 {
		return nil, 0, syntaxError(previous)
	}
	return &Batch{text: out.String() + text[copied:], edits: edits}, offsets, nil
}

var (
	conditionStarters = wordSet("WHERE HAVING ON WHEN IF WHILE AND OR NOT (")
	operandFollowers  = wordSet("+ - * / % & | ^ . COLLATE LIKE BETWEEN IN IS NOT")
)

// afterParentheses returns the token after the parenthesis that closes the first.
func afterParentheses(tokens []parser.Token) string {
	depth := 0
	for i, token := range tokens {
		switch token.Type {
		case parser.TokenLParen:
			depth++
		case parser.TokenRParen:
			if depth--; depth == 0 {
				return tokens[i+1].Literal
			}
		}
	}
	return ""
}

var separator = regexp.MustCompile(`(?im)^[ \t]*GO[ \t]*\r?$`)

// SplitScript cuts a script into batches at its GO lines.
func SplitScript(script string) []string { return separator.Split(script, -1) }
