-- What the instance that indexes a chain last said of its endpoints. No foreign
-- key ties it to _chains, so that writing it never waits for a commit.
create table _endpoints (
    chain_id bigint primary key,
    health   jsonb       not null,
    at       timestamptz not null default now()
) with (fillfactor = 50);
