package api

import (
	"github.com/danielgtaylor/huma/v2"
)

const responsesPath = "#/components/responses/"

var keySchemes = map[string]*huma.SecurityScheme{
	"bearer": {Type: "http", Scheme: "bearer", Description: "One of the config's api.keys."},
	"apiKey": {Type: "apiKey", In: "header", Name: keyHeader, Description: "The same key, in a header of its own."},
}

// keyChoices offers keys even where none is needed, so that a client made in development works in public.
func keyChoices(needed bool) []map[string][]string {
	choices := []map[string][]string{{"bearer": {}}, {"apiKey": {}}}
	if !needed {
		choices = append(choices, map[string][]string{})
	}
	return choices
}

// open is get, for a route that needs no key and has no rate.
func (d document) open(path, id, summary string, answer *huma.Schema, params ...*huma.Param) {
	op := d.operation(path, id, summary, answer, params)
	op.Security = []map[string][]string{}
	delete(op.Responses, "401")
	delete(op.Responses, "429")
	d.AddOperation(op)
}

func (d document) addProblems() {
	content := map[string]*huma.MediaType{"application/problem+json": {Schema: schemaOf[problem](d)}}
	retry := map[string]*huma.Param{"Retry-After": {Description: "Seconds to wait.", Schema: &huma.Schema{Type: huma.TypeInteger}}}
	d.Components.Responses = map[string]*huma.Response{
		"Problem":         {Description: "A problem", Content: content},
		"Unauthorized":    {Description: "The key is missing or wrong", Content: content},
		"TooManyRequests": {Description: "The key or the client is over its rate", Content: content, Headers: retry},
		"Unavailable":     {Description: "The server is busy, or its database is not ready", Content: content, Headers: retry},
	}
}
