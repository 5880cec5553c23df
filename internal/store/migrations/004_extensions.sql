-- How far each handler has got. Its build is another once it has been made anew.
create view _progress as
select c.name, chain_id, least(c.indexed, head) as block, c.caught_up, epoch,
       (select relation::oid from _tables t where t.name = c.tables[1]) as build
from _cursors c join _chains using (chain_id)
where c.configured and c.kind = 'handler';

-- What the jobs beside a handler have counted, for status.
create table _figures (
    handler text,
    name    text,
    value   double precision not null,
    primary key (handler, name)
);
