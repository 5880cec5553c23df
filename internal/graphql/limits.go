package graphql

import (
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
)

// The limits of a document, which bound the work of parsing and validating it.
const (
	maxDocumentBytes  = 128 << 10
	maxTokens         = 10_000
	maxNameBytes      = 256
	maxBrackets       = 64 // open at once, in variables too
	maxVariables      = 256
	maxVariableValues = 10_000
	maxFilledIn       = 100_000 // values, with each variable counted wherever it is used
	maxDepth          = 20      // of fields; the usual introspection query has 15
	maxWrittenOut     = 20_000  // selections and values, with each fragment counted wherever it is spread
)

// The limits of an operation. Rows and values are counted as if every page were full.
const (
	defaultLimit = 50
	maxLimit     = 1000
	maxOffset    = 10_000
	maxReads     = 50
	maxRows      = 200_000
	maxValues    = 2_000_000
	maxBytes     = 32 << 20 // of the rows that are read, and of the response
)

func tooLarge(at *ast.Position) error {
	return refuse(codeLimit, at, "the answer is over %d MiB; ask for fewer rows or fields", maxBytes>>20)
}

// checkText leaves what is not GraphQL to the parser.
func checkText(source *ast.Source) error {
	if len(source.Input) > maxDocumentBytes {
		return refuse(codeLimit, nil, "the document is over %d KiB; split it over several requests", maxDocumentBytes>>10)
	}
	tokens := lexer.New(source)
	for count, open := 0, 0; ; count++ {
		token, err := tokens.ReadToken()
		switch token.Kind {
		case lexer.BraceL, lexer.BracketL:
			open++
		case lexer.BraceR, lexer.BracketR:
			open--
		default:
		}
		switch {
		case err != nil || token.Kind == lexer.EOF:
			return nil //nolint:nilerr // The parser reports it.
		case count == maxTokens:
			return refuse(codeLimit, nil, "the document has over %d tokens; split it over several requests", maxTokens)
		case open > maxBrackets:
			return refuse(codeLimit, new(token.Pos), "over %d brackets are open here; nest less deeply", maxBrackets)
		case token.Kind == lexer.Name && len(token.Value) > maxNameBytes:
			return refuse(codeLimit, new(token.Pos), "this name is over %d characters; shorten it", maxNameBytes)
		}
	}
}

// A gauge measures a document as the validator will walk it: each operation and
// each fragment, with all that they spread.
type gauge struct {
	fragments map[string]*ast.FragmentDefinition // but for those that are being spread
	size      int
}

func checkShape(document *ast.QueryDocument) error {
	g := gauge{fragments: map[string]*ast.FragmentDefinition{}}
	for _, f := range document.Fragments {
		if g.fragments[f.Name] != nil {
			return refuse(codeInvalid, f.Position, "there are two fragments named %q; rename one", f.Name)
		}
		g.fragments[f.Name] = f
	}
	for _, operation := range document.Operations {
		if len(operation.VariableDefinitions) > maxVariables {
			return refuse(codeLimit, operation.Position, "the operation has over %d variables; pass a whole filter or list as one", maxVariables)
		}
		if err := g.selections(operation.SelectionSet, 1); err != nil {
			return err
		}
	}
	for _, f := range document.Fragments {
		if err := g.spread(f.Name, 1); err != nil {
			return err
		}
	}
	return nil
}

func (g *gauge) selections(set ast.SelectionSet, depth int) (err error) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			if depth > maxDepth {
				return refuse(codeLimit, s.Position, "fields are nested over %d deep here; split the query", maxDepth)
			}
			g.count(s.Arguments, s.Directives)
			err = g.selections(s.SelectionSet, depth+1)
		case *ast.InlineFragment:
			g.count(nil, s.Directives)
			err = g.selections(s.SelectionSet, depth)
		case *ast.FragmentSpread:
			g.count(nil, s.Directives)
			err = g.spread(s.Name, depth)
		}
		if err != nil {
			return err
		}
		if g.size > maxWrittenOut {
			return refuse(codeLimit, nil, "with its fragments written out, the document has over %d fields and values; spread them less often", maxWrittenOut)
		}
	}
	return nil
}

// spread leaves an unknown fragment, or a cycle, to the validator.
func (g *gauge) spread(name string, depth int) error {
	f := g.fragments[name]
	if f == nil {
		return nil
	}
	g.fragments[name] = nil
	defer func() { g.fragments[name] = f }()
	g.count(nil, f.Directives)
	return g.selections(f.SelectionSet, depth)
}

func (g *gauge) count(arguments ast.ArgumentList, directives ast.DirectiveList) {
	g.size++
	for _, argument := range arguments {
		g.value(argument.Value)
	}
	for _, directive := range directives {
		g.count(directive.Arguments, nil)
	}
}

func (g *gauge) value(v *ast.Value) {
	const bytesPerValue = 128
	g.size += 1 + len(v.Raw)/bytesPerValue
	for _, child := range v.Children {
		g.value(child.Value)
	}
}
