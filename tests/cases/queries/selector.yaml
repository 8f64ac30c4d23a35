- name: a chunk collapses to the last row of each group, in order of first appearance
  sql: |
    create stream In (k string, v int);
    insert into Out select k, sum(v) as total, v as latest from In group by k;
  steps:
    - {send: {In: [[b, 1], [a, 2], [b, 3], [null, 4]]}, expect: {Out: [[b, 4, 3], [a, 2, 2], [null, 4, 4]]}}
    - {send: {In: [a, null]}, expect: {Out: [[a, 2, null]]}}

- name: having tests a group's final row, never a running value
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as total from In window batch() having total < 10;
  steps:
    - {send: {In: [[4], [4], [4]]}, stored: 0}
    - {send: {In: [[4], [4]]}, expect: {Out: [[8]]}, stored: 0}

- name: a row keeps the aggregates of its own moment when an unwanted event follows it
  sql: |
    create stream In (v int);
    insert into Current select sum(v) as total from In#window.sort(1, v);
    insert expired events into Left select sum(v) as total from In#window.length(1);
  steps:
    - {send: {In: [1]}, expect: {Current: [[1]]}}
    - {send: {In: [10]}, expect: {Current: [[1]], Left: [[null]]}}

- name: a short length window gives the same rows for single events and for chunks
  sql: |
    create stream In (k string, v int);
    insert into Out select k, count() as n, avg(v) as mean, max(v) as top from In[v > 0]#window.length(2) group by k;
  steps:
    - {send: {In: [a, 9]}, expect: {Out: [[a, 1, 9.0, 9]]}}
    - {send: {In: [a, 0]}}
    - {send: {In: [a, 1]}, expect: {Out: [[a, 2, 5.0, 9]]}}
    - {send: {In: [[b, 2], [a, 3], [a, 5]]}, expect: {Out: [[b, 1, 2.0, 2], [a, 2, 4.0, 5]]}}
    - {send: {In: [b, 7]}, expect: {Out: [[b, 1, 7.0, 7]]}}

- name: order, offset and limit act on one chunk, with nulls last either way
  sql: |
    create stream In (k string, v int);
    insert into Down select k, v from In order by v desc, k limit 3 offset 1;
    insert into Up select k from In order by k;
  steps:
    - send: {In: [[c, 1], [a, null], [null, 5], [b, 1]]}
      expect: {Down: [[b, 1], [c, 1], [a, null]], Up: [[a], [b], [c], [null]]}
    - {send: {In: [d, 9]}, expect: {Up: [[d]]}}

- name: a group that has emptied stores nothing
  sql: |
    create stream In (k string, v double);
    insert into Out select k, sum(v) as total, min(v) as low from In#window.time(1 sec) group by k;
  steps:
    - {send: {In: [[a, 0.1], [a, 0.2]]}, expect: {Out: [[a, 0.3, 0.1]]}}
    - {at: 1000, stored: 0}

- name: reals that are equal share a group
  sql: |
    create stream In (x double);
    insert into Out select count() as n from In group by x;
  steps:
    - {send: {In: [0.0]}, expect: {Out: [[1]]}}
    - {send: {In: [-0.0]}, expect: {Out: [[2]]}}

- name: a group is forgotten its time-to-live after its last event
  sql: |
    create stream In (k string);
    @ttl('10 sec') insert into Out select k, count() as n from In group by k;
  steps:
    - {send: {In: [[a], [b]]}, expect: {Out: [[a, 1], [b, 1]]}}
    - {at: 9999, send: {In: [a]}, expect: {Out: [[a, 2]]}}
    - {at: 10000, send: {In: [[a], [b]]}, expect: {Out: [[a, 3], [b, 1]]}}
    - {at: 20000, stored: 0}

- name: order by sorts expired and current rows apart
  sql: |
    create stream In (v int);
    insert all events into Out select v from In#window.lengthBatch(2) order by v;
  steps:
    - {send: {In: [[4], [3]]}, expect: {Out: [[3], [4]]}}
    - {send: {In: [2]}}
    - {send: {In: [1]}, expect: {Out: [[3], [4], [1], [2]]}}

- name: a snapshot of an ordered batch forgets the batch before
  sql: |
    create stream In (v int);
    insert into Out select v from In#window.lengthBatch(2) order by v desc output snapshot every 20 millisec;
  steps:
    - {send: {In: [[4], [7]]}}
    - {at: 20, expect: {Out: [[7], [4]]}}
    - {send: {In: [[2], [1]]}}
    - {at: 40, expect: {Out: [[2], [1]]}}

- name: a new batch clears even a forever extreme
  sql: |
    create stream In (v int);
    insert into Out select minForever(v) as low from In#window.lengthBatch(1);
  steps:
    - {send: {In: [1]}, expect: {Out: [[1]]}}
    - {send: {In: [5]}, expect: {Out: [[5]]}}
