-- A role that could read the bookkeeping, such as that of `sluice serve`, can read its new tables.
do $$
declare
    reader text;
begin
    for reader in
        select coalesce(nullif(grantee, 0)::regrole::text, 'public') from pg_class, aclexplode(relacl)
        where oid = '_chains'::regclass and privilege_type = 'SELECT' and grantee <> relowner
    loop
        execute 'grant select on _admitted_children, _call_reads, _corrections, _feed_deliveries, _null_calls, _timelines to ' || reader;
    end loop;
end
$$;
