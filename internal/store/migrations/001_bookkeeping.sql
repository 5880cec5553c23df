-- Block numbers are -1 until there is one.

create table _meta (
    version     integer not null,
    database_id uuid    not null default gen_random_uuid(),
    -- Signs page cursors.
    secret      bytea   not null default sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())),
    -- The descriptions of the config's views, which wait here while a rollup is rebuilt.
    waiting_views jsonb not null default '[]'
);
insert into _meta (version) values (0);

create table _chains (
    chain_id  bigint primary key,
    name      text   not null,
    -- Counts changes to the chain's cursors, so that a writer knows when it has been overtaken.
    step      bigint not null default 0,
    -- Counts the rows of _unwinds.
    epoch     bigint not null default 0,
    head      bigint not null default -1,
    finalized bigint not null default -1,
    trust     jsonb  not null default '{}',
    problem   text   not null default ''
) with (fillfactor = 50);

create table _leases (
    name       text primary key,
    holder     uuid        not null,
    expires_at timestamptz not null,
    -- The holder's connection; null behind a pooler, where it says nothing.
    backend    integer
) with (fillfactor = 50);

create table _tables (
    name        text primary key,
    -- Tells our table from one that someone has put in its place.
    relation    regclass not null,
    description jsonb    not null,
    -- Whether the indexes and foreign keys of the description exist.
    built       boolean  not null default false,
    -- Whether a successor is being built to take its place.
    replaced    boolean  not null default false
);

create table _cursors (
    chain_id    bigint  not null references _chains,
    name        text    not null,
    entry       text    not null,
    kind        text    not null,
    tables      text[]  not null,
    sources     text[],
    -- False once the entry has left the config. Its rows stay, and are still unwound.
    configured  boolean not null,
    definition  jsonb   not null,
    start_block bigint  not null,
    end_block   bigint,
    keep        bigint  not null,
    -- Which blocks are covered and checked; the next two sum it up.
    progress    jsonb   not null,
    indexed     bigint  not null,
    verified    bigint  not null,
    caught_up   boolean not null default false,
    primary key (chain_id, name)
) with (fillfactor = 50);

-- Blocks of the one branch that all the chain's rows come from.
create table _checkpoints (
    chain_id bigint  not null references _chains,
    number   bigint  not null,
    hash     bytea   not null,
    primary key (chain_id, number)
);

-- Each time that rows from first_block on were replaced.
create table _unwinds (
    chain_id    bigint      not null references _chains,
    epoch       bigint      not null,
    first_block bigint      not null,
    reason      text        not null,
    at          timestamptz not null default now(),
    primary key (chain_id, epoch)
);

-- What handlers' calls gave, by a digest of the block's hash and the call. Null is a revert.
create table _answers (
    question bytea primary key,
    answer   bytea
);

create table _undecoded (
    chain_id     bigint      not null,
    block_number bigint      not null,
    log_index    bigint      not null,
    table_name   text        not null,
    block_time   timestamptz not null,
    tx_hash      bytea       not null,
    address      bytea       not null,
    topics       bytea[]     not null,
    data         bytea       not null,
    reason       text        not null
);
create index _undecoded_position on _undecoded (chain_id, table_name, block_number);

create view _status as
with tables as not materialized (
    select t.name, c.chain_id, (c.progress -> 'from')::bigint as first_block, c.end_block, c.indexed, c.verified,
           c.caught_up and t.built and not t.replaced as ready, coalesce(c.progress -> 'proved', '[]') as proved
    from _cursors c
    join _tables t on t.name = any (c.tables)
    where c.configured and not t.description ? 'replaces'
),
-- A view has got as far as the slowest table that it reads.
views as not materialized (
    select v.name, t.chain_id, min(t.first_block), case when every(t.end_block is not null) then max(t.end_block) end,
           coalesce(min(t.indexed) filter (where t.indexed is distinct from t.end_block), max(t.indexed)),
           coalesce(min(t.verified) filter (where t.verified is distinct from t.end_block), max(t.verified)),
           every(t.ready), '[]'::jsonb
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
       t.ready,
       t.proved
from (table tables union all table views) t
join _chains chain using (chain_id);

create function hex(bytea) returns text
    language sql immutable strict parallel safe
    return '0x' || encode($1, 'hex');

create function unhex(text) returns bytea
    language sql immutable strict parallel safe
    return decode(regexp_replace($1, '^0[xX]', ''), 'hex');

-- The first value that is not null, in the order that the call gives.
create function _keep_first(anyelement, anyelement) returns anyelement
    language sql immutable strict parallel safe
    as 'select $1';
create aggregate _first(anyelement) (sfunc = _keep_first, stype = anyelement);
