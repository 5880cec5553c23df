package ens

import (
	"fmt"
	"strings"

	"sluice/ens/index"
)

// A rowKind is the first byte of a key. The rest is the row's own key.
type rowKind byte

const (
	domainRow rowKind = iota
	stampRow
	entryRow
	labelRow
	shelfRow
	recordRow
	recordsRow // all of a name's, one after another
	claimRow
	accountRow
	registryRow
	clockRow
	proxyRow
)

// A name's owner decides how many records it has, and how long they are.
const (
	maxRecords      = 1000
	maxRecordsBytes = 4 << 20
)

// recordsOfName takes a key that starts with a resolver, a node and a version of 20 digits.
const recordsOfName = `
	from ens_records t left join ens_readings r using (resolver, node, slot, unknown_at)
	where chain_id = chain and resolver = substr(k, 1, 20) and node = substr(k, 21, 32)
	  and version = encode(substr(k, 53, 20), 'escape')::numeric`

// rowQueries each give the row with the key k.
var rowQueries = [...]string{
	stampRow: "select stamp",
	domainRow: "select " + domainFields + ` from ens_domains d, (select null::text as label) h
		where chain_id = chain and node = k`,
	entryRow: `select record_send(row(labelhash, node, token_version, registered, owner, expiry, resolver, subregistry))
		from ens_entries where chain_id = chain and registry = substr(k, 1, 20) and id = substr(k, 21)`,
	labelRow: `select record_send(row(bytes)) from (
		select bytes from ens_labels where chain_id = chain and labelhash = k union all select bytes from ens_healed where labelhash = k) known limit 1`,
	shelfRow: `select record_send(row(version, link))
		from ens_shelves where chain_id = chain and resolver = substr(k, 1, 20) and node = substr(k, 21)`,
	recordRow: "select " + recordFields + recordsOfName + " and slot = substr(k, 73, 32) and kind = encode(substr(k, 105), 'escape')",
	recordsRow: fmt.Sprintf(`select record_send(row(bool_or(not fits))) || coalesce(string_agg(substr(%s, 5), '') filter (where fits), '') from (
			select kind, slot, key, t.value, unknown_at, r.value as read,
			       row_number() over so_far <= %d and sum(octet_length(key) + octet_length(coalesce(r.value, t.value))) over so_far <= %d as fits
			%s window so_far as (order by kind, slot) order by kind, slot limit %[2]d + 1
		) t, lateral (select read as value) r having count(*) > 0`, recordFields, maxRecords, maxRecordsBytes, recordsOfName),
	claimRow: `select record_send(row(c.resolver, coalesce(value, claimed), case when value is null then c.unknown_at end))
		from ens_primary_names c
		left join ens_readings r on (r.resolver, r.node, r.slot, r.unknown_at) = (c.resolver, reverse_node, ` + index.ZeroHashSQL + `, c.unknown_at)
		where chain_id = chain and reverse_node = k`,
	accountRow:  "select record_send(row(address)) from ens_addresses where chain_id = chain and reverse_node = k",
	registryRow: "select record_send(row(home, wraps)) from ens_registries where chain_id = chain and address = k",
	clockRow:    "select record_send(row(block, now_seconds)) from ens_get_clock(chain)",
	proxyRow:    "select record_send(row(kind, is_deployed, is_distrusted, is_revised)) from ens_proxies where chain_id = chain and address = k",
}

// rowsFunction makes ens_rows, which gives the row for each key, or null. Planning
// these queries would take several times as long as running them, so they are in a function.
func rowsFunction() string {
	var cases strings.Builder
	for kind, query := range rowQueries {
		fmt.Fprintf(&cases, "when %d then %s into one;\n", kind, query)
	}
	return `
		create or replace function ens_rows(chain bigint, keys bytea[]) returns bytea[] language plpgsql stable
		set search_path from current set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
		declare
			asked bytea;
			k bytea;
			one bytea;
			stamp bytea;
			every bytea[] := '{}';
		begin
			select record_send(row(block, epoch)) into stamp from _progress where chain_id = chain and name = 'ens' and caught_up;
			if not found then -- During a rebuild, the tables may have an earlier release's columns.
				return array_fill(null::bytea, array[cardinality(keys)]);
			end if;
			foreach asked in array keys loop
				k := substr(asked, 2);
				case get_byte(asked, 0)
				` + cases.String() + `
				end case;
				every := array_append(every, one);
			end loop;
			return every;
		end $$`
}
