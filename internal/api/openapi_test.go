package api

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pb33f/libopenapi"
	validator "github.com/pb33f/libopenapi-validator"

	"sluice/internal/config"
)

func TestTheOpenAPIDocumentIsValidAndTrue(t *testing.T) {
	f := servingBlocks(t)
	f.add(mixed, 1)
	f.insert(mixed, mixedRecords(rand.New(rand.NewPCG(1, 0)), []int64{1})...)
	f.conforms(
		"/", "/healthz", "/readyz", "/readyz?synced=true", "/v1/status", "/v1/tables", "/v1/tables/mixed",
		"/things/all?count=true&order=memo&limit=5&limit.eq=9&small.gte=0&from="+address(1),
		"/v1/blocks/latest?chain=1", "/v1/blocks/1?chain=1", "/v1/transactions/"+hash(70),
		"/v1/addresses/"+address(1)+"/events", "/v1/addresses/"+address(1)+"/transactions",
	)
}

func TestTheOpenAPIDocumentSaysWhatNeedsAKey(t *testing.T) {
	f := derived(t)
	f.handler = New(Options{Store: f.store, Access: config.API{Keys: []config.APIKey{{Secret: firstKey}}}})
	var document struct {
		Paths map[string]map[string]struct {
			Security  []record
			Responses map[string]any
		}
	}
	must(t, json.Unmarshal(f.do(asking("/openapi.json", keyHeader, firstKey)).Body.Bytes(), &document))
	for path, operations := range document.Paths {
		for method, op := range operations {
			refused := f.do(httptest.NewRequest(strings.ToUpper(method), path, nil)).Code == http.StatusUnauthorized
			same(t, path, []bool{len(op.Security) > 0, op.Responses["401"] != nil, op.Responses["429"] != nil}, []bool{refused, refused, refused})
		}
	}
	for path, want := range map[string]bool{"/graphql": true, "/v1/tables/token_transfer/stream": true, "/v1/tables/totals/stream": false} {
		same(t, path, document.Paths[path] != nil, want)
	}
}

// conforms validates the document, and then each request and its answer against it.
func (f *fixture) conforms(targets ...string) {
	document, err := libopenapi.NewDocument(f.do(request("/openapi.json")).Body.Bytes())
	must(f, err)
	judge, errs := validator.NewValidator(document)
	if len(errs) > 0 {
		f.Fatal(errs)
	}
	if valid, problems := judge.ValidateDocument(); !valid {
		f.Fatal(problems)
	}
	for _, target := range targets {
		response := f.do(request(target)).Result()
		if valid, problems := judge.ValidateHttpRequestResponse(request(target), response); !valid {
			f.Errorf("%s: %v", target, problems)
		}
		response.Body.Close()
	}
}
