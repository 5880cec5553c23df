//go:build unix

package ens

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/pb33f/libopenapi"
	validator "github.com/pb33f/libopenapi-validator"
	"github.com/rogpeppe/go-internal/testscript"

	"sluice"
	"sluice/internal/localpg/pgtest"
)

func TestMain(m *testing.M) {
	testscript.Main(pgtest.Wrap(m), map[string]func(){"sluice": func() { sluice.Main(Extension()) }, "guess": guess})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listening starts a server for the length of the test, and returns the URL that it prints.
func listening(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); t.Log(lines.Text()) {
		if url := regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text()); url != "" {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return url
		}
	}
	t.Fatalf("%s ended without listening", cmd)
	return ""
}

// A node is sluice with the ens key, indexed to the head and serving.
type node struct {
	*testing.T
	config, database, rpc, url string
	db                         *pgx.Conn
	openAPI                    validator.Validator
}

func startNode(t *testing.T, rpcURL, settings string) *node {
	n := &node{T: t, config: filepath.Join(t.TempDir(), "sluice.yaml"), database: pgtest.URL(t), rpc: rpcURL}
	n.configure(settings)
	n.catchUp()
	n.url = listening(t, n.command("serve", "--listen", "127.0.0.1:0"))
	var err error
	n.db, err = pgx.Connect(t.Context(), n.database)
	check(t, err)
	t.Cleanup(func() { _ = n.db.PgConn().Conn().Close() })
	document, err := libopenapi.NewDocument(get[json.RawMessage](n, "/openapi.json", http.StatusOK))
	check(t, err)
	var faults []error
	if n.openAPI, faults = validator.NewValidator(document); faults != nil {
		t.Fatal(faults)
	}
	return n
}

func (n *node) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.Context(), "sluice", append(args, "--config", n.config)...)
	cmd.Env = append(os.Environ(), "DATABASE_URL="+n.database)
	return cmd
}

func (n *node) run(args ...string) string {
	n.Helper()
	output, err := n.command(args...).CombinedOutput()
	if err != nil {
		n.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func (n *node) catchUp() {
	n.Helper()
	n.run("run", "--once", "--no-api")
}

func (n *node) configure(settings string) {
	check(n.T, os.WriteFile(n.config, []byte("chains: {mainnet: {id: 1, verify: basic, rpc: '"+n.rpc+"'}}\nens: "+settings), 0o600))
}

func (n *node) exec(sql string) {
	n.Helper()
	_, err := n.db.Exec(n.Context(), sql)
	check(n.T, err)
}

func get[T any](n *node, path string, status int) T {
	n.Helper()
	response, err := http.Get(n.url + path)
	check(n.T, err)
	defer response.Body.Close()
	return read[T](n, response, status)
}

func post[T, B any](n *node, path string, body B, status int) T {
	n.Helper()
	encoded, err := json.Marshal(body)
	check(n.T, err)
	response, err := http.Post(n.url+path, "application/json", bytes.NewReader(encoded))
	check(n.T, err)
	defer response.Body.Close()
	return read[T](n, response, status)
}

// read also checks the answer against /openapi.json.
func read[T any](n *node, response *http.Response, status int) (answer T) {
	n.Helper()
	path := response.Request.URL.RequestURI()
	if n.openAPI != nil {
		if valid, faults := n.openAPI.ValidateHttpResponse(response.Request, response); !valid {
			n.Fatalf("%.200s: %v", path, faults)
		}
	}
	body, err := io.ReadAll(response.Body)
	check(n.T, err)
	if response.StatusCode != status {
		n.Fatalf("%.200s: %s %s; want %d", path, response.Status, body, status)
	}
	check(n.T, json.Unmarshal(body, &answer))
	return answer
}

func same[T comparable](n *node, what string, got, want T) {
	n.Helper()
	if got != want {
		n.Errorf("%.200s is %v; want %v", what, got, want)
	}
}
