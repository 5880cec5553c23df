-- The last block in which a late row changed a rollup without moving the changed row's position.
create table _corrections (
    table_name text   not null references _tables on update cascade on delete cascade,
    chain_id   bigint not null,
    last_block bigint not null,
    primary key (table_name, chain_id)
);

do $$
declare
    journal regclass;
begin
    for journal in select to_regclass(quote_ident(description ->> 'journal')) from _tables where description ?& '{select, journal}' loop
        continue when journal is null;
        execute format('alter table %s add _was_absent boolean not null default false', journal);
    end loop;
end
$$;
