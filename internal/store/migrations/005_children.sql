-- For an entry that starts before its factory: the children whose logs from before
-- their announcement are stored, or lie in a gap of the table's cursor.
create table _admitted_children (
    table_name text   not null references _tables on delete cascade,
    chain_id   bigint not null,
    address    bytea  not null,
    primary key (table_name, chain_id, address)
);
