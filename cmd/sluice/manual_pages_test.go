//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
)

var repository = os.DirFS("../..")

// filesEndingIn lists the repository's own files of one kind.
func filesEndingIn(suffix string) (paths []string) {
	must(0, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, suffix) {
			paths = append(paths, name)
		}
		return err
	}))
	return paths
}

// An excerpt is a part of a page, and the line that it is on.
type excerpt struct {
	page     string
	line     int
	language string // of a block of code
	text     string
}

func (e excerpt) String() string { return fmt.Sprintf("%s:%d", e.page, e.line) }

// A manual is what can be checked in all the Markdown files.
type manual struct {
	blocks  []excerpt
	spans   []excerpt // code within a sentence
	links   []excerpt
	anchors []string // as page#heading
}

func readManual() (m manual) {
	markdown := parser.New(parser.WithExtensions(extension.NewTableParser()))
	for _, page := range filesEndingIn(".md") {
		source := must(fs.ReadFile(repository, page))
		must(0, ast.Walk(markdown.Parse(source), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if entering {
				m.add(page, source, node)
			}
			return ast.WalkContinue, nil
		}))
	}
	return m
}

// notInAnchors is what GitHub leaves out of a heading's anchor.
var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

func (m *manual) add(page string, source []byte, node ast.Node) {
	at := func(language, text string) excerpt {
		return excerpt{page, 1 + strings.Count(string(source[:node.Pos()]), "\n"), language, text}
	}
	switch node := node.(type) {
	case *ast.CodeBlock:
		language, _ := node.Language(source)
		m.blocks = append(m.blocks, at(language, node.Value.Str(source)))
	case *ast.CodeSpan:
		m.spans = append(m.spans, at("", wordsOf(node, source)))
	case *ast.Link:
		m.links = append(m.links, at("", node.Destination.Value(source)))
	case *ast.Image:
		m.links = append(m.links, at("", node.Destination.Value(source)))
	case *ast.Heading:
		heading := notInAnchors.ReplaceAllString(strings.ToLower(wordsOf(node, source)), "")
		m.anchors = append(m.anchors, page+"#"+strings.ReplaceAll(heading, " ", "-"))
	}
}

func wordsOf(node ast.Node, source []byte) (words string) {
	switch leaf := node.(type) {
	case *ast.Text:
		return leaf.Value.Value(source)
	case *ast.CodeSpan:
		return leaf.Value.Value(source)
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	return words
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	m, linked := readManual(), map[string]bool{}
	for _, link := range m.links {
		u := must(url.Parse(link.text))
		if u.IsAbs() {
			continue
		}
		target := link.page
		if u.Path != "" {
			target = path.Join(path.Dir(link.page), u.Path)
			linked[target] = true
		}
		if _, err := fs.Stat(repository, target); err != nil {
			t.Errorf("%s: there is no %s", link, target)
		} else if u.Fragment != "" && !slices.Contains(m.anchors, target+"#"+u.Fragment) {
			t.Errorf("%s: %s has no heading #%s", link, target, u.Fragment)
		}
	}
	for _, page := range must(fs.Glob(repository, "docs/*")) {
		if !linked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}
