package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	routePath     = regexp.MustCompile(`^(/\w[\w.-]*)+$`)
	builtinRoutes = []string{"v1", "healthz", "readyz", "metrics", "openapi.json", "docs", "graphql", "api"}
)

// CheckRoute says why a table cannot have this route, if it cannot.
func CheckRoute(route string) error {
	if first, _, _ := strings.Cut(strings.TrimPrefix(route, "/"), "/"); route == "/" || slices.Contains(builtinRoutes, first) {
		return fmt.Errorf("this route is sluice's own; choose one that is not / and not under /%s", strings.Join(builtinRoutes, ", /"))
	}
	if !routePath.MatchString(route) {
		return errors.New("a route is a path such as /loans, of letters, digits, _, - and ., with no / at the end")
	}
	return nil
}
