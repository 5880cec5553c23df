-- Counts the saves of a position, so that a sender notices when a failover has lost some.
alter table _feeds add version bigint not null default 0;

-- The rows that each feed has sent, in segments. For one row, the entry with the highest version counts.
create table _feed_deliveries (
    feed         text    not null references _feeds on delete cascade,
    chain_id     bigint  not null,
    first_block  bigint  not null,
    version      bigint  not null,
    -- Entries of later blocks have been unwound.
    last_block   bigint  not null,
    acknowledged boolean not null,
    -- The columns that the entries' idempotency keys are made from.
    key_columns  text[]  not null,
    entries      bytea   not null
);
-- Entries are hashes, which do not compress.
alter table _feed_deliveries alter entries set storage external;
create index _feed_deliveries_position on _feed_deliveries (feed, chain_id, first_block) include (last_block);

-- Older formats kept no deliveries. Each feed rescans its table, and records the rows that it has sent.
update _feeds f set position = jsonb_set(position, '{marks}', (
    select jsonb_agg(case when next_block + (mark ? 'after')::integer <= first_block then mark else mark - 'after' || jsonb_build_object(
        'rescanning', true, 'next', first_block, 'unrecorded_before', next_block, 'unrecorded_through', mark -> 'after',
        'sent', case when mark ? 'owed' then next_block else greatest((mark -> 'sent')::bigint, next_block + (mark ? 'after')::integer) end) end)
    from jsonb_array_elements(position -> 'marks') mark, lateral (
        select (mark -> 'next')::bigint, greatest((mark -> 'from')::bigint, max((c.progress -> 'from')::bigint))
        from _cursors c join _tables t on t.name = any (c.tables) or t.description -> 'view' -> 'reads' ?| c.tables
        where t.name = f.table_name and c.chain_id = (mark -> 'chain_id')::bigint and c.keep > 0) blocks (next_block, first_block)))
where position -> 'marks' -> 0 is not null;
