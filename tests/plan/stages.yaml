# Every program has the streams A, B and C (k string, g int, v long, x double), and D, whose source declares key k.
# `stages` gives each stage's mode, then for each inlet its routing or, if it is shuffled by key, the key and the cut.
# `why` is a part of the first stage's reason.

# No key

- name: filters, stream functions and projections stay where their records are read
  sql: |
    from A[v > 1]#str:tokenize(k, ',') select token, v insert into Pieces;
    from Pieces select token, v order by v limit 2 insert into Out;
  stages: [free A:local]
- name: a gather over whole chunks needs no key
  sql: from A#window.batch() select k, sum(v) as v insert into Out;
  stages: [free A:local]
- name: a gather that outputs expired events remembers the chunk before
  sql: from A#window.batch() select k insert all events into Out;
  stages: [single A:single]
- name: a gather does not clear maxForever
  sql: from A#window.batch() select maxForever(v) as v insert into Out;
  stages: [single A:single]
- name: a filter runs before the shuffle
  sql: |
    from A[v > 1] select * insert into Large;
    from Large select k, count() as n group by k insert into Out;
  stages: [free A:local, keyed Large:k/groups]
- name: an external table that is only read needs no key
  sql: |
    @store(type='rdbms', url='sqlite://') define table T (k string, v long);
    from A join T on A.v > T.v select A.k, count() as n insert into Out;
  stages: [free A:local]

# Declared keys

- name: a declared key passes through stateless queries with no shuffle
  sql: |
    from D[v > 1] select v, k as card insert into Large;
    partition with (card of Large) begin from Large#window.length(3) select card, sum(v) as v insert into Out; end;
  stages: [keyed D:local]
- name: of several possible keys the declared one is chosen
  sql: from D select k, g, count() as n group by g, k insert into Out;
  stages: [keyed D:local]
- name: a declared key does not help a query on another key
  sql: from D select g, count() as n group by g insert into Out;
  stages: [keyed D:g/groups]
- name: only the side without a declared key is shuffled
  sql: from D#window.time(1 min) join A#window.time(1 min) on D.k == A.k select D.k, A.v insert into Out;
  stages: [keyed D:local A:k/runs]

# Groups and windows

- name: group by splits over a time window
  sql: from A#window.time(1 min) select k, sum(v) as v group by k insert all events into Out;
  stages: [keyed A:k/groups]
- name: a tumbling window gathers its own chunks, so runs will do
  sql: from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Out;
  stages: [keyed A:k/runs]
- name: a unique window splits only by its own key
  sql: from A#window.unique:time(g, 1 min) select k, sum(v) as v group by k insert into Out;
  stages: [single A:single]
- name: a time window does not split over rows that a batch has put out of time order
  sql: |
    from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Sums;
    from Sums#window.time(1 hour) select k, max(v) as v group by k insert into Out;
  stages: [single A:single]
- name: in a partition each key has a time window of its own, whatever the order of its rows
  sql: |
    from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Sums;
    partition with (k of Sums) begin from Sums#window.time(1 hour) select k, v insert all events into Out; end;
  stages: [keyed A:k/runs]
- name: one tumbling window can feed another
  sql: |
    from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Sums;
    from Sums#window.timeBatch(1 hour) select k, max(v) as v group by k insert into Out;
  stages: [keyed A:k/runs]
- name: a join can tell that a timer's row of another key has closed its window
  sql: |
    from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Sums;
    from Sums as l join Sums#window.timeBatch(1 min) as r on l.k == r.k select l.k, r.v insert into Out;
  stages: [single A:single]
- name: a length window counts the events of all keys
  sql: from A#window.length(3) select k, sum(v) as v group by k insert into Out;
  stages: [single A:single]
  why: "`length` window"
- name: an aggregate without group by covers all keys
  sql: from A#window.time(1 min) select k, sum(v) as v insert into Out;
  stages: [single A:single]
  why: no `group by`
- name: a double is no key, since 0.0 and -0.0 print differently
  sql: from A select x, count() as n group by x insert into Out;
  stages: [single A:single]
- name: a field that a stream function adds does not exist when the row is routed
  sql: from A#str:tokenize(k, ' ') select token, count() as n group by token insert into Out;
  stages: [single A:single]
- name: a limit compares the rows of all keys
  sql: from A#window.timeBatch(1 min) select k, sum(v) as v group by k order by v limit 3 insert into Out;
  stages: [single A:single]
- name: an output rate spans keys
  sql: from A select k, count() as n group by k output every 3 events insert into Out;
  stages: [single A:single]

# Joins

- name: an int and a long print alike
  sql: from A#window.time(1 min) join B#window.time(1 min) on A.g == B.v select A.k insert into Out;
  stages: [keyed A:g/runs B:v/runs]
- name: a long and a double do not print alike
  sql: from A#window.time(1 min) join B#window.time(1 min) on A.v == B.x select A.k insert into Out;
  stages: [single A:single B:single]
- name: an equality under or ties nothing
  sql: from A#window.time(1 min) join B#window.time(1 min) on A.k == B.k or A.v > 1 select A.k insert into Out;
  stages: [single A:single B:single]
- name: a self-join on two fields would need each row in two tasks
  sql: from A#window.time(1 min) as l join A#window.time(1 min) as r on l.g == r.v select l.k insert into Out;
  stages: [single A:single]
- name: a tumbling side resets the groups of all keys
  sql: |
    from A#window.timeBatch(1 min) join B#window.time(1 min) on A.k == B.k
    select A.k, count() as n group by A.k insert into Out;
  stages: [single A:single B:single]
- name: joins on different keys both split, since runs keep the order across keys
  sql: |
    from A join B#window.time(1 min) on A.k == B.k select A.k, B.g insert into AB;
    from AB join C#window.time(1 min) on AB.g == C.g select AB.k, C.v insert into Out;
  stages: [keyed A:k/runs B:k/runs, keyed AB:g/runs C:g/runs]
- name: a padded row loses the key of its missing side
  sql: |
    from A left outer join B#window.time(1 min) on A.k == B.k select B.k, A.v insert into AB;
    partition with (k of AB) begin from AB#window.length(2) select k, v insert into Out; end;
  stages: [keyed A:k/runs B:k/runs, keyed AB:k/runs]

# Patterns

- name: a pattern splits when one equality ties every step
  sql: from every a=A -> b=B[k == a.k] -> not C[k == b.k] for 1 min select a.k insert into Out;
  stages: [keyed A:k/runs B:k/runs C:k/runs]
- name: one loose step keeps a pattern whole
  sql: from every a=A -> b=B[k == a.k] -> c=C select a.k insert into Out;
  stages: [single A:single B:single C:single]
- name: without every a pattern matches once over all keys
  sql: from a=A -> b=B[k == a.k] select a.k insert into Out;
  stages: [single A:single B:single]
- name: every over a group waits for the last match of any key
  sql: from every (a=A -> b=B[k == a.k]) select a.k insert into Out;
  stages: [single A:single B:single]
- name: a sequence is broken by any key
  sql: from every a=A, b=A[k == a.k] select a.k insert into Out;
  stages: [single A:single]

# Partitions

- name: a partition on another key follows an untimed partition through a shuffle
  sql: |
    partition with (k of A) begin from A#window.length(3) select g, sum(v) as v insert into Sums; end;
    partition with (g of Sums) begin from Sums#window.length(3) select g, max(v) as v insert into Out; end;
  stages: [keyed A:k/runs, keyed Sums:g/runs]
- name: a timer-driven partition is not split before a reader on another key
  sql: |
    partition with (k of A) begin from A#window.timeBatch(1 min) select g, sum(v) as v insert into Sums; end;
    from Sums select g, max(v) as v group by g insert into Out;
  stages: [single A:single, keyed Sums:g/groups]
  why: order that spans their keys
- name: a timer-driven query and its reader on the same key share a stage
  sql: |
    from A#window.timeBatch(1 min) select k, sum(v) as v group by k insert into Sums;
    from Sums[v > 0] select v, k insert into Positive;
    from Positive select k, max(v) as v group by k insert into Out;
  stages: [keyed A:k/runs]
- name: a chunk is not cut before a gather
  sql: |
    from A select k, count() as n group by k insert into Counts;
    from Counts#window.batch() select sum(n) as n insert into Out;
  stages: [single A:single]
- name: a range partition is one task
  sql: partition with (v < 5 as 'low' or v >= 5 as 'high' of A) begin from A select count() as n insert into Out; end;
  stages: [single A:single]
- name: a broadcast into a partition is one task
  sql: |
    partition with (k of A) begin from B join A#window.length(1) select A.k, B.v insert into Out; end;
  stages: [single B:single A:single]
- name: a trigger and its readers are one task
  sql: |
    define trigger Tick at every 1 sec;
    from Tick join A#window.time(1 min) select A.k insert into Out;
  stages: [single A:single]

# Shared state

- name: a table splits by the key that every access matches on
  sql: |
    @PrimaryKey('k', 'g') define table T (k string, g int, v long);
    from A select k, g, v update or insert into T on T.k == k and T.g == g;
    from B[(T.g == g) in T] select k insert into Out;
  stages: [keyed A:g/runs B:g/runs]
- name: the key must be in every unique index
  sql: |
    @PrimaryKey('g') define table T (k string, g int);
    from A select k, g insert into T;
    from B join T on B.k == T.k select T.g insert into Out;
  stages: [single A:single B:single]
- name: an update must not move a row to another key
  sql: |
    define table T (k string, g int);
    from A select k, g update or insert into T set T.g = g + 1 on T.g == g;
    from B join T on B.g == T.g select T.k insert into Out;
  stages: [single A:single B:single]
- name: a partition shares its table with all keys unless it matches on its own
  sql: |
    define table T (k string, g int);
    from A select k, g insert into T;
    partition with (k of B) begin from B join T on B.g == T.g select T.k insert into Out; end;
  stages: [single A:single B:single]
- name: a replicated table costs its readers no shuffle
  sql: |
    CREATE TABLE T WITH (replicated='true') (k string, g int);
    from A select k, g update or insert into T on T.k == k;
    from B join T on B.v > T.g select B.k, count() as n insert into Out;
  stages: [free A:broadcast B:local]
- name: copies of a table can't be fed random values
  sql: |
    CREATE TABLE T WITH (replicated='true') (k string, g int);
    from A select UUID() as k, g insert into T;
    from B join T on B.g == T.g select T.k insert into Out;
  stages: [single A:single B:single]
- name: a named aggregation splits by a group that its readers match on
  sql: |
    define aggregation R from A select k, g, sum(v) as v group by k, g aggregate every min;
    from B join R on B.g == R.g within 0L, 100L per 'minutes' select R.k, R.v insert into Out;
  stages: [keyed A:g/runs B:g/runs]

# Paths that meet

- name: paths that fork and rejoin stay in one stage
  sql: |
    from A[v > 1] select k, v insert into Both;
    from A[v < 0] select k, v insert into Both;
    from Both select k, sum(v) as v group by k insert into Out;
  stages: [keyed A:k/groups]
- name: a key that is computed between a fork and its meeting can't route the rows
  sql: |
    from A select str:lower(k) as k, v insert into Both;
    from A select k, v insert into Both;
    from Both select k, sum(v) as v group by k insert into Out;
  stages: [single A:single]
- name: a cycle splits if the key goes round it unchanged
  sql: |
    from A select k, v insert into Loop;
    from Loop[v > 0] select k, v - 1 as v insert into Loop;
    from Loop select k, count() as n group by k insert into Out;
  stages: [free A:local, keyed Loop:k/groups]
- name: the writers of one sink follow one key
  sql: |
    from A select k, count() as n group by k insert into Out;
    from B select k, v as n insert into Out;
  stages: [keyed A:k/groups B:k/runs]
- name: writers of one sink on different keys are one task
  sql: |
    from A select k, g, count() as n group by k insert into Out;
    from B select k, g, count() as n group by g insert into Out;
  stages: [single A:single B:single]
- name: a sink with a key of its own is written in order for that key
  sql: |
    @sink(type='kafka', key='{{g}}') define stream Out (k string, g int);
    from A select k, g insert into Out;
  stages: [keyed A:g/runs]
- name: a fault stream keeps the key of the row that failed
  sql: |
    @OnError(action='stream') define stream E (k string, v long);
    from E select k, sum(v) as v group by k insert into Out;
    from !E select k, v insert into Out;
  stages: [keyed E:k/groups]
