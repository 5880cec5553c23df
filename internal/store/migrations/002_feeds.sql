-- Another once the table has been made anew. Unlike its oid, it outlasts a dump and restore.
alter table _tables add made uuid not null default gen_random_uuid();

-- For an edit: the tables that it touched, each with its own first block. Null means all.
alter table _unwinds add tables jsonb;

create table _feeds (
    name       text primary key,
    -- Goes into the ids of its messages.
    id         uuid    not null default gen_random_uuid(),
    table_name text    not null,
    finalized  boolean not null,
    -- False once it has left the config. It keeps its position, and holds nothing back.
    configured boolean not null,
    -- What the consumer has acknowledged.
    position   jsonb   not null default '{}',
    delivered  bigint  not null default 0,
    problem    text    not null default ''
) with (fillfactor = 50);
