package ens

import (
	"fmt"
	"strconv"
	"strings"

	"sluice"
	"sluice/ens/index"
)

// The SQL in this file restates index.View.Name, so that no table holds what the clock changes.

// findEntryFunction gives ENSv2's entry for a name below a .eth name or a top-level name.
// v2 is null if ENSv1 decides the name.
const findEntryFunction = `
	create or replace function ens_find_entry(name_node bytea, now_seconds bigint,
		out v2 boolean, out is_indexed boolean, out owner bytea, out resolver bytea, out expiry numeric)
	language plpgsql stable strict set search_path from current set plan_cache_mode = force_generic_plan as $$
	declare
		labelhashes bytea[] := '{}';
		nodes bytea[] := '{}';
		ancestor record;
		entry record;
		current_node bytea := name_node;
		current_registry bytea;
	begin
		loop
			select d.parent, d.labelhash, d.v2 into ancestor from ens_domains d where (d.node, d.chain_id) = (current_node, {chain_id});
			if not found or cardinality(labelhashes) = {max_depth} then
				return;
			end if;
			labelhashes := ancestor.labelhash || labelhashes;
			nodes := current_node || nodes;
			current_node := ancestor.parent;
			exit when current_node in ({eth}, {root});
		end loop;
		if not ancestor.v2 then
			return;
		end if;

		v2 := true;
		current_registry := case current_node when {eth} then {eth_registry} else {root_registry} end;
		for i in 1 .. cardinality(labelhashes) loop
			exit when current_registry = {nobody};
			if current_registry not in ({eth_registry}, {root_registry}) and not exists (
				select from ens_proxies p where (p.address, p.chain_id) = (current_registry, {chain_id})
				and p.is_deployed and not p.is_distrusted and p.kind in ('registry', 'wrapper_registry')
			) then
				is_indexed := false;
				return;
			end if;
			select e.owner, e.resolver, e.subregistry, e.expiry into entry from ens_entries e
			where (e.registry, e.id, e.chain_id) = (current_registry, overlay(labelhashes[i] placing '\x00000000'::bytea from 29), {chain_id});
			if not found then
				if exists (
					select from ens_registries r join ens_proxies p using (address, chain_id), lateral (
						select * from ens_domains d where (d.node, d.chain_id, d.parent) = (nodes[i], r.chain_id, r.wraps)
						union all -- The registry may be under another name than the one that it wraps.
						select * from ens_domains d where (d.parent, d.chain_id, d.labelhash) = (r.wraps, r.chain_id, labelhashes[i]) limit 1) d
					where (r.address, r.chain_id) = (current_registry, {chain_id}) and r.wraps <> {root}
					and d.fuses & {parent_cannot_control} <> 0 and d.wrapper_expiry >= now_seconds and (d.registry_owner <> {nobody} or p.is_revised)
				) then
					v2 := null;
				end if;
				return;
			end if;
			if i = cardinality(labelhashes) then
				owner := entry.owner;
				resolver := entry.resolver;
				expiry := entry.expiry;
			end if;
			exit when now_seconds >= entry.expiry;
			current_registry := entry.subregistry;
		end loop;
	end $$`

const namesView = `
	select d.chain_id, d.node, d.parent as parent_node, d.labelhash, coalesce(d.name, ens_name(d.node)) as name,
	       case when v2.decides then 'v2' else 'v1' end as version,
	       effective.owner as effective_owner_address,
	       nullif(nullif(effective.resolver, {nobody}), {graveyard}) as resolver_address,
	       case when d.parent <> {eth} then null
	            when clock.now_seconds < effective.expiry then 'registered'
	            when effective.expiry = 0 then 'available'
	            when clock.now_seconds < effective.expiry + effective.grace + (effective.grace = {grace_v1})::int then 'grace'
	            when clock.now_seconds < effective.expiry + effective.grace + {premium} then 'premium'
	            else 'available' end as status,
	       nullif(effective.expiry, 0) as expiry_timestamp,
	       v1.is_wrapped and not v2.decides and effective.owner is not null as is_wrapped,
	       coalesce(below.is_indexed, true) as is_indexed
	from ens_domains d
	cross join ens_get_clock({chain_id}) clock
	cross join lateral (select clock.block >= {v2_block} as has_v2) launch
	cross join lateral ens_find_entry(case when has_v2 and d.parent not in ({eth}, {root}) then d.node end, clock.now_seconds) below
	cross join lateral (
		select has_v2 and d.v2 or below.v2 is not null as decides,
		       coalesce(below.owner, d.v2_owner) as owner, coalesce(below.resolver, d.v2_resolver) as resolver,
		       coalesce(below.expiry, case when has_v2 then d.expiry else 0 end) as expiry) v2
	cross join lateral (select case when d.parent = {eth} then d.registrar_owner else d.registry_owner end as holder) token
	cross join lateral (
		select holder = {wrapper} and holder <> {nobody} as is_wrapped,
		       d.fuses & {parent_cannot_control} <> 0 as is_emancipated,
		       d.registrar_owner = {graveyard} and d.registrar_owner <> {nobody} as is_buried) v1
	cross join lateral (
		select nullif(nullif(case
		           when v2.decides then case when clock.now_seconds < v2.expiry then v2.owner end
		           when not v1.is_wrapped then holder
		           when not v1.is_emancipated or d.wrapper_expiry >= clock.now_seconds then d.wrapper_owner
		       end, {nobody}), {graveyard}) as owner,
		       case when not v2.decides then d.registry_resolver when clock.now_seconds < v2.expiry then v2.resolver end as resolver,
		       case when v2.decides or v1.is_buried then v2.expiry
		            when d.parent = {eth} then d.registrar_expiry
		            when v1.is_wrapped and v1.is_emancipated then d.wrapper_expiry
		            else 0 end as expiry,
		       case when v2.decides or v1.is_buried then {grace_v2} else {grace_v1} end as grace) effective
	where d.chain_id = {chain_id} and (d.parent, d.labelhash) <> ({root}, {root}) and clock.block >= {first_usable_block}`

// addNamesView adds ens_names: each row of ens_domains as whois gives it.
func addNamesView(s *sluice.Setup, d *index.Deployment) {
	formatBytes := func(value []byte) string { return fmt.Sprintf(`'\x%x'::bytea`, value) }
	constants := strings.NewReplacer(
		"{chain_id}", strconv.FormatInt(d.ChainID, 10), "{v2_block}", strconv.FormatInt(d.V2Block, 10),
		"{first_usable_block}", strconv.FormatInt(d.GetFirstUsableBlock(), 10),
		"{root}", index.ZeroHashSQL, "{eth}", formatBytes(index.ETH[:]), "{nobody}", formatBytes(nobody[:]),
		"{wrapper}", formatBytes(d.Wrapper.Address[:]), "{graveyard}", formatBytes(d.Graveyard[:]),
		"{eth_registry}", formatBytes(d.ETHRegistry.Address[:]), "{root_registry}", formatBytes(d.RootRegistry.Address[:]),
		"{grace_v1}", strconv.Itoa(index.GraceV1), "{grace_v2}", strconv.Itoa(index.GraceV2), "{premium}", strconv.Itoa(index.PremiumPeriod),
		"{parent_cannot_control}", strconv.Itoa(index.ParentCannotControl), "{max_depth}", strconv.Itoa(index.MaxDepth),
	)
	s.AddSQL(constants.Replace(findEntryFunction))
	s.AddView("ens_names", constants.Replace(namesView), "node")
}
