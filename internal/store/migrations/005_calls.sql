-- Rows of calls tables whose read block may still be orphaned, by their range of block_number.
create table _call_reads (
    id          bigint generated always as identity primary key,
    chain_id    bigint not null,
    table_name  text   not null references _tables on delete cascade,
    first_block bigint not null,
    last_block  bigint not null,
    read_block  bigint not null,
    read_hash   bytea  not null
);

-- Ranges of block_number in which a calls table has nulls that are not final.
create table _null_calls (
    id               bigint      generated always as identity primary key,
    chain_id         bigint      not null,
    table_name       text        not null references _tables on delete cascade,
    first_block      bigint      not null,
    last_block       bigint      not null,
    first_read_block bigint      not null,
    first_read_at    timestamptz not null default now(),
    -- The next read is due at whichever comes first.
    due_block        bigint      not null,
    due_at           timestamptz not null default now() + interval '1 second',
    rechecked        boolean     not null default false
);

-- Earlier formats cached a handler's null after one read.
alter table _answers add confirmed boolean not null default false;

-- Existing rows have no known read block, and their nulls have been read only once.
do $$
declare
    name_of_table text;
begin
    for name_of_table in
        select name from _tables
        where name in (select name from _cursors where kind = 'calls') and relation = to_regclass(quote_ident(name))
    loop
        execute format($sql$
            insert into _null_calls (chain_id, table_name, first_block, last_block, first_read_block, due_block)
            select chain_id, %1$L, min(block_number), max(block_number), head, head
            from (select chain_id, block_number, row_number() over (order by chain_id, block_number) / 2000 as batch
                  from %1$I t where not row(t.*) is not null) null_rows
            join _chains using (chain_id)
            group by chain_id, head, batch$sql$, name_of_table);
        execute format('alter table %I add read_block_number bigint', name_of_table);
        update _tables set description = jsonb_insert(
            description, '{columns, -1}', '{"name": "read_block_number", "type": "number", "nullable": true}', true)
        where name = name_of_table;
    end loop;
end
$$;

-- A handler that adds contracts has missed their earlier logs in each creation block. A
-- fingerprint that matches no code has it replayed; any other handler adopts the current one.
update _cursors set definition = definition || '{"code": "outdated"}'
where kind = 'handler' and definition @? '$.sources[*] ? (@.added == true)';
