// Package labels finds the text of the labels that no log gave.
//
// Nothing counts until it has been hashed here. What is found is true whatever the
// chain does, so it lives in tables of its own, which outlast reorgs and rebuilds.
package labels

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"sluice/ens/index"
	"sluice/ens/normalize"
)

var tables = `
	create table if not exists ens_healed (
		labelhash bytea primary key,
		bytes     bytea not null,
		label     text, -- if it is normalised
		source    text not null,
		seq       bigserial unique
	);
	create table if not exists ens_sweeps (
		source       text primary key,
		edition      bigint not null,
		progress     jsonb not null,
		block_number bigint not null,
		log_index    bigint not null,
		node         bytea not null
	) with (fillfactor = 10);
	create table if not exists ens_imports (
		sha256  bytea primary key,
		file    text not null,
		records bigint not null,
		labels  bigint not null,
		done    boolean not null
	);
	do $$ begin
		if to_regclass('ens_rainbow') is null then
			create table ens_rainbow (bucket integer not null, tags bytea not null, labels bytea not null) with (toast_tuple_target = 8160);
			alter table ens_rainbow alter tags set storage external, alter labels set storage external;
			create index on ens_rainbow (bucket);
		end if;
	end $$;
	create or replace function ens_name(node bytea) returns text language plpgsql stable strict set search_path from current as $$
	declare
		labelhashes bytea[] := '{}';
		labels text[] := '{}';
		name text;
		ancestor record;
		remaining_bytes integer := ` + strconv.Itoa(index.MaxText) + `;
	begin
		while node <> ` + index.ZeroHashSQL + ` loop
			if node = ` + builtIn("eth") + ` or node = ` + builtIn("addr.reverse") + ` then -- An index that starts late has no rows for these.
				name := case node when ` + builtIn("eth") + ` then 'eth' else 'addr.reverse' end;
				remaining_bytes := remaining_bytes - length(replace(name, '.', ''));
				exit;
			end if;
			select d.parent, d.labelhash, coalesce(d.label,
				(select convert_from(l.bytes, 'UTF8') from ens_labels l where (l.labelhash, l.chain_id) = (d.labelhash, d.chain_id) and l.is_normalized),
				(select h.label from ens_healed h where h.labelhash = d.labelhash)) as label
			into ancestor from ens_domains d where d.node = ens_name.node and (d.parent <> ` + index.ZeroHashSQL + ` or d.labelhash <> ` + index.ZeroHashSQL + `);
			if not found or cardinality(labels) = ` + strconv.Itoa(index.MaxDepth) + ` then
				return null;
			end if;
			node := ancestor.parent;
			labelhashes := array_prepend(ancestor.labelhash, labelhashes);
			labels := array_prepend(ancestor.label, labels);
		end loop;
		for i in 1 .. cardinality(labels) loop
			if octet_length(labels[i]) <= remaining_bytes then
				remaining_bytes := remaining_bytes - octet_length(labels[i]);
				name := concat_ws('.', labels[i], name);
			else
				name := concat_ws('.', '[' || encode(labelhashes[i], 'hex') || ']', name);
			end if;
		end loop;
		return coalesce(name, '');
	end $$`

func builtIn(name string) string { return fmt.Sprintf(`'\x%x'::bytea`, index.PathOf(name).Node()) }

// readings gives a line that a person or a program wrote as it is, and then the
// labels that may have been meant, if it has capitals, dots or spaces around it.
func readings(line []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !yield(line) || normalize.IsNormal(line) {
			return
		}
		for part := range strings.SplitSeq(string(bytes.TrimSpace(line)), ".") {
			if label, err := normalize.Normalize(part); err == nil && label != "" && !yield([]byte(label)) {
				return
			}
		}
	}
}
