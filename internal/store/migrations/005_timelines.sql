-- A chain starts a new timeline with its first commit after a restart, a failover or a
-- restore of PostgreSQL, each of which may have lost commits that readers have seen.
alter table _chains add timeline bigint not null default 0,
                    -- The server and database, and the transaction, that last wrote this row.
                    add writer_server text,
                    add writer_xid xid;

-- Where each past timeline ended, as far as this database has it.
create table _timelines (
    chain_id   bigint not null references _chains,
    timeline   bigint not null,
    epoch      bigint not null,
    last_block bigint not null,
    finalized  bigint not null,
    primary key (chain_id, timeline)
);

-- Crash recovery resets the statistics, and a logical restore gives the row another xmin.
create function _track_timeline() returns trigger language plpgsql as $$
declare
    server text := concat_ws(' ', extract(epoch from pg_postmaster_start_time()), extract(epoch from pg_stat_get_bgwriter_stat_reset_time()),
                             (select oid from pg_database where datname = current_database()));
begin
    if old.writer_server <> server or old.writer_xid <> old.xmin then
        execute format($sql$
            insert into %1$I._timelines
            select $1.chain_id, $1.timeline, $1.epoch, least($1.head, coalesce(max((progress -> 'to')::bigint), -1)), $1.finalized
            from %1$I._cursors where chain_id = $1.chain_id and progress -> 'to' >= progress -> 'from'
            on conflict do nothing$sql$, tg_table_schema) using old;
        -- By the clock, so that it is above any timeline that was lost.
        new.timeline := greatest(old.timeline + 1, floor(extract(epoch from clock_timestamp()) * 1000));
    end if;
    new.writer_server := server;
    new.writer_xid := pg_current_xact_id()::xid;
    return new;
end $$;
create trigger _track_timeline before update on _chains for each row when (pg_trigger_depth() = 0) execute function _track_timeline();

-- After a savepoint, xmin is the id of a subtransaction, which only the written row shows.
create function _record_subtransaction() returns trigger language plpgsql as $$
begin
    execute format('update %I._chains set writer_xid = xmin where chain_id = $1', tg_table_schema) using new.chain_id;
    return null;
end $$;
create trigger _record_subtransaction after update on _chains for each row when (new.writer_xid <> new.xmin) execute function _record_subtransaction();
