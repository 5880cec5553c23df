-- History of event tables that format 4 verified by sampling goes through stages 1 to 3.
-- It still counts as verified meanwhile. Its endpoint was not recorded.
with ranges as (
    select c.chain_id, c.name,
           int8multirange(int8range((c.progress ->> 'from')::bigint, (c.progress ->> 'to')::bigint + 1)) as covered,
           gaps, proved, unproved, unsampled
    from _cursors c
    join _chains chain using (chain_id),
    lateral (
        select coalesce(range_agg(blocks) filter (where key = 'gaps'), '{}')      as gaps,
               coalesce(range_agg(blocks) filter (where key = 'proved'), '{}')    as proved,
               coalesce(range_agg(blocks) filter (where key = 'unproved'), '{}')  as unproved,
               coalesce(range_agg(blocks) filter (where key = 'unsampled'), '{}') as unsampled
        from unnest(array['gaps', 'proved', 'unproved', 'unsampled']) as key,
             jsonb_array_elements(c.progress -> key) as span,
             int8range((span ->> 'from')::bigint, (span ->> 'to')::bigint + 1) as blocks
    ) sets
    where c.kind = 'fetched' and (c.progress ->> 'from')::bigint >= 0 and chain.trust ->> 'verify' = 'auto'
      and not 'blocks' = any (c.tables)
)
update _cursors c
set progress = c.progress || jsonb_strip_nulls(jsonb_build_object(
    'provisional', (select jsonb_agg(jsonb_build_object('from', lower(r), 'to', upper(r) - 1))
                from unnest(covered - gaps - proved - unproved - unsampled) r),
    'endpoints', (select jsonb_build_object('', jsonb_agg(jsonb_build_object('from', lower(r), 'to', upper(r) - 1)))
                  from unnest(covered - gaps - proved - unproved) r having count(*) > 0)))
from ranges
where (ranges.chain_id, ranges.name) = (c.chain_id, c.name);

update _cursors
set progress = progress - 'unsampled' || jsonb_build_object('unverified', progress -> 'unsampled')
where progress ? 'unsampled';
