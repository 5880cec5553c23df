package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestFollowedViewCanUseTheClockOnlyForValues(t *testing.T) {
	const query = "select chain_id, block_number, log_index, %s as moment from token_transfer"
	withClock, withSeries := fmt.Sprintf(query, "now()"), fmt.Sprintf(query, "generate_series(block_time, now(), '1 day')")
	cases := []struct {
		name, query string
		isRefused   bool
	}{
		{"value", withClock, false},
		{"union_value", withClock + " union all " + withClock, false},
		{"union_filter", withClock + " union all " + withClock + " where block_time < now()", true},
		{"series", withSeries, true},
		{"union_series", withClock + " union all " + withSeries, true},
	}
	f, config := derived(t), derivedConfig
	for _, tc := range cases {
		config += fmt.Sprintf("  %s: {select: %q, key: [log_index]}\n", tc.name, tc.query)
	}
	f.configure(config)
	for _, tc := range cases {
		response := f.do(httptest.NewRequest(http.MethodHead, "/v1/tables/"+tc.name+"/stream", nil))
		if (response.Code != http.StatusOK) != tc.isRefused || strings.Contains(response.Body.String(), "now()") != tc.isRefused {
			t.Errorf("%s: got %d %s; expected isRefused = %t", tc.name, response.Code, response.Body, tc.isRefused)
		}
	}
}
