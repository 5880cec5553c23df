create or replace view _status as
with tables as not materialized (
    select t.name, c.chain_id, (c.progress -> 'from')::bigint as first_block, c.end_block, c.indexed, c.verified,
           c.caught_up and t.built and not t.replaced as ready, coalesce(c.progress #> '{proof_summary,ranges}', '[]') as proved,
           c.progress ->> 'problem' as problem,
           coalesce((c.progress #> '{proof_summary,fraction}')::float8, 0) as proved_fraction
    from _cursors c
    join _tables t on t.name = any (c.tables)
    where c.configured and not t.description ? 'replaces'
),
-- A view has got as far as the slowest table that it reads.
views as not materialized (
    select v.name, t.chain_id, min(t.first_block), case when every(t.end_block is not null) then max(t.end_block) end,
           coalesce(min(t.indexed) filter (where t.indexed is distinct from t.end_block), max(t.indexed)),
           coalesce(min(t.verified) filter (where t.verified is distinct from t.end_block), max(t.verified)),
           every(t.ready), '[]'::jsonb, min(t.problem), min(t.proved_fraction)
    from _tables v
    join tables t on v.description -> 'view' -> 'reads' ? t.name
    group by v.name, t.chain_id
)
select t.name                        as table_name,
       chain.name                    as chain,
       chain.chain_id,
       t.first_block,
       t.end_block,
       least(t.indexed, chain.head)  as indexed,
       least(t.verified, chain.head) as verified,
       chain.finalized,
       chain.head,
       -- A node below every first block is still syncing, so empty tables prove nothing.
       t.ready and exists (
           select from _cursors c
           where c.chain_id = chain.chain_id and c.configured and c.kind = 'fetched' and c.start_block <= chain.head + 1
       )                             as ready,
       t.proved,
       t.problem,
       t.proved_fraction
from (table tables union all table views) t
join _chains chain using (chain_id);
