package graphql

import (
	"errors"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"
	"github.com/vektah/gqlparser/v2/validator/rules"
)

const (
	maxErrors       = 10
	cachedDocuments = 128
	maxCachedBytes  = 8 << 10 // of one's text; parsed, it takes up to a hundred times as much
)

// Planning does the work of two rules. That for overlapping fields takes quadratic
// time, and that for values refuses an integer of over 64 bits.
func newRules(replacements ...validator.Rule) *rules.Rules {
	all := rules.NewDefaultRules()
	all.RemoveRule(rules.OverlappingFieldsCanBeMergedRule.Name)
	all.RemoveRule(rules.ValuesOfCorrectTypeRule.Name)
	for _, rule := range replacements {
		all.ReplaceRule(strings.TrimSuffix(rule.Name, "WithoutSuggestions"), rule.RuleFunc)
	}
	return all
}

var (
	helpfulRules = newRules()
	quickRules   = newRules(rules.FieldsOnCorrectTypeRuleWithoutSuggestions,
		rules.KnownArgumentNamesRuleWithoutSuggestions, rules.KnownTypeNamesRuleWithoutSuggestions)
)

// document returns a valid document, which requests share and so must not change.
func (s *schema) document(text string) (*ast.QueryDocument, error) {
	if document, ok := s.documents.Get(text); ok {
		return document, nil
	}
	source := &ast.Source{Input: text}
	if err := checkText(source); err != nil {
		return nil, err
	}
	document, err := parser.ParseQuery(source)
	if syntax, ok := errors.AsType[*gqlerror.Error](err); ok {
		return nil, refuseAll(codeSyntax, syntax)
	} else if err != nil {
		return nil, err
	}
	if err := checkShape(document); err != nil {
		return nil, err
	}
	faults := validator.ValidateWithRules(s.Schema, document, quickRules)
	if len(faults) == 0 {
		if len(text) <= maxCachedBytes {
			s.documents.Add(text, document)
		}
		return document, nil
	}
	if len(faults) <= maxErrors { // A suggestion is a search of the schema.
		faults = validator.ValidateWithRules(s.Schema, document, helpfulRules)
	}
	faults = faults[:min(len(faults), maxErrors)]
	for _, fault := range faults {
		s.explainLeftOut(fault)
	}
	return nil, refuseAll(codeInvalid, faults...)
}

func pickOperation(document *ast.QueryDocument, name string) (*ast.OperationDefinition, error) {
	switch operation := document.Operations.ForName(name); {
	case operation != nil:
		return operation, nil
	case len(document.Operations) == 0:
		return nil, refuse(codeInvalid, nil, "the document has no operation; send one such as { _meta { ready } }")
	case name == "":
		return nil, refuse(codeBadInput, nil, "the document has several operations; say which in operationName")
	}
	return nil, refuse(codeBadInput, nil, "the document has no operation named %.80q; correct operationName", name)
}
