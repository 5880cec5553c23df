//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/anviltest"
	"sluice/internal/localpg/pgtest"
)

// The compiler fails a line marked @ts-expect-error that has none, so the types cannot be mere `any`.
const typedClient = `
import createClient from 'openapi-fetch'
import type { paths } from './api.js'
declare const process: { argv: string[] }

const [baseUrl, key] = process.argv.slice(2)
const api = createClient<paths, 'application/json' | 'application/problem+json'>({ baseUrl, headers: { Authorization: 'Bearer ' + key } })
const table = '/v1/tables/token_transfer'

const values: string[] = []
for (let cursor: string | null | undefined; cursor !== null; ) {
  const { data, error } = await api.GET(table, { params: { query: { block_number: [3, 5, 8], 'value.gt': '1', limit: 2, cursor } } })
  if (error) throw new Error(error.detail)
  values.push(...data.data.map(row => row.value))
  cursor = data.next_cursor as string | null
}
console.log('pages', values.join())

const status = await api.GET('/v1/status')
console.log('indexed', status.data?.chains?.[0].indexed)

const file = await api.GET(table, { params: { query: { order: 'value', limit: 3 } }, headers: { Accept: 'text/csv' }, parseAs: 'text' })
console.log('csv', file.data?.trim().split('\n').map(line => line.split(',').pop()).join())

const graph = await api.POST('/graphql', { body: { query: '{ _meta { ready } }' } })
console.log('graphql', JSON.stringify(graph.data?.data))

// @ts-expect-error
const misspelt = await api.GET(table, { params: { query: { order: 'valeu' } } })
console.log('misspelt', misspelt.error?.status)

const stranger = await api.GET(table, { headers: { Authorization: null } })
console.log('stranger', stranger.error?.status)

const scarce = { headers: { 'X-API-Key': key + '-slow' } }
await api.GET(table, scarce)
const hasty = await api.GET(table, scarce)
console.log('hasty', hasty.error?.status, Number(hasty.response.headers.get('Retry-After')) > 1)
`

func TestAClientGeneratedFromOpenAPIWorks(t *testing.T) {
	t.Parallel()
	const key = "KEY7secret-0123456789"
	dir := anviltest.Workspace(t, "openapi-typescript@7.13.0", "openapi-fetch@0.17.0", "typescript@5.9.3")
	d := onNode(t, pgtest.URL(t), smallChain(t))
	d.extend("api:\n  keys: [" + key + ", {key: " + key + "-slow, rate: 0.001}]\n")
	run := d.run("--log-level", "debug")
	run.ready()

	ask := must(http.NewRequest(http.MethodGet, run.url()+"/openapi.json", nil))
	ask.Header.Set("X-API-Key", key)
	response, err := http.DefaultClient.Do(ask)
	check(t, err)
	defer response.Body.Close()
	check(t, os.WriteFile(filepath.Join(dir, "openapi.json"), must(io.ReadAll(response.Body)), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "client.mts"), []byte(typedClient), 0o600))
	node := func(args ...string) string {
		cmd := exec.Command("node", args...)
		cmd.Dir = dir
		return spawn(t, cmd).exits(0)
	}
	node("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.d.ts")
	node("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "nodenext", "client.mts")

	const want = `pages 800,500,300
indexed 10
csv value,100,200,300
graphql {"_meta":{"ready":true}}
misspelt 400
stranger 401
hasty 429 true
`
	if got := node("client.mjs", run.url(), key); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if log := run.output.String(); strings.Contains(log, key) {
		t.Errorf("the log has the key:\n%s", log)
	}
}
