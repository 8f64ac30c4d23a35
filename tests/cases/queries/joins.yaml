- name: each request is aggregated over its own matches, and nothing is kept for it
  sql: |
    create stream Put (bin string, qty int);
    create stream Ask (id int, bin string);
    create table Bins (bin string, qty int);
    insert into Bins select * from Put;
    insert into Inner select a.id, count() as n, sum(b.qty) as qty from Ask as a join Bins as b on a.bin == b.bin;
    insert into Outer select a.id, count() as n, sum(b.qty) as qty
    from Ask as a left outer join Bins as b on a.bin == b.bin;
  steps:
    - {send: {Put: [[x, 2], [y, 1], [x, 5]]}}
    - send: {Ask: [[1, x], [2, z], [3, x]]}
      expect: {Inner: [[1, 2, 7], [3, 2, 7]], Outer: [[1, 2, 7], [2, 1, null], [3, 2, 7]]}
      stored: 1

- name: a full outer join pads whichever side finds nothing, and a null key matches nothing
  sql: |
    create stream L (k string, l int);
    create stream R (k string, r int);
    insert into Out select l, r from L#window.length(5) full outer join R#window.length(5) on L.k == R.k;
  steps:
    - {send: {L: [null, 1]}, expect: {Out: [[1, null]]}}
    - {send: {R: [null, 2]}, expect: {Out: [[null, 2]]}}
    - {send: {L: [a, 3]}, expect: {Out: [[3, null]]}}
    - {send: {R: [a, 4]}, expect: {Out: [[3, 4]]}}

- name: a window's index matches an int to an equal double, oldest first, and follows expiry
  sql: |
    create stream L (k int, l int);
    create stream R (k double);
    insert into Out select l from L#window.length(10) join R on L.k == R.k and l != 5;
  steps:
    - {send: {L: [[1, 0], [2, 1], [1, 2], [2, 3], [2, 4], [1, 5], [2, 6], [2, 7], [2, 8], [1, 9]]}}
    - {send: {R: [1.0]}, expect: {Out: [[0], [2], [9]]}}
    - {send: {R: [1.5]}}
    - {send: {L: [1, 10]}}
    - {send: {R: [1.0]}, expect: {Out: [[2], [9], [10]]}}

- name: only the unidirectional side triggers, and the other still fills its window
  sql: |
    create stream L (l int);
    create stream R (r int);
    insert into Out select l, r from L#window.length(2) unidirectional join R#window.length(2);
  steps:
    - {send: {L: [1]}}
    - {send: {R: [2]}}
    - {send: {L: [3]}, expect: {Out: [[3, 2]]}}

- name: an expiring event probes again and takes its matches out of the aggregates
  sql: |
    create stream L (l int);
    create stream R (r int);
    insert all events into Out select sum(r) as total from L#window.time(1 sec) unidirectional join R#window.length(9);
  steps:
    - {send: {R: [5]}}
    - {send: {L: [1]}, expect: {Out: [[5]]}}
    - {at: 500, send: {L: [2]}, expect: {Out: [[10]]}}
    - {at: 1000, expect: {Out: [[5]]}}

- name: a stream joined to itself enters on the left and then on the right
  sql: |
    create stream In (v int);
    insert into Out select a.v as a, b.v as b from In#window.length(2) as a join In#window.length(2) as b;
  steps:
    - {send: {In: [[1], [2]]}, expect: {Out: [[1, 1], [2, 1], [1, 2], [2, 2]]}}

- name: a named window joined to itself gives each pair once
  sql: |
    create stream In (v int);
    create window W (v int) length(2);
    insert into W select v from In;
    insert into Out select a.v as a, b.v as b from W as a join W as b;
  steps:
    - {send: {In: [1]}, expect: {Out: [[1, 1]]}}
    - {send: {In: [2]}, expect: {Out: [[2, 1], [2, 2]]}}

- name: order and limit act on the matches of each event
  sql: |
    create stream Put (v int);
    create stream Ask (id int);
    create table T (v int);
    insert into T select v from Put;
    insert into Out select id, v from Ask join T order by v desc limit 1;
  steps:
    - {send: {Put: [[1], [3], [2]]}}
    - {send: {Ask: [[1], [2]]}, expect: {Out: [[1, 3], [2, 3]]}}

- name: a reader of a named window subtracts what expires from it
  sql: |
    create stream In (v int);
    create window W (v int) time(1 sec);
    insert into W select v from In;
    insert all events into Out select sum(v) as total from W[v > 1];
  steps:
    - {send: {In: [[1], [2]]}, expect: {Out: [[2]]}}
    - {at: 500, send: {In: [3]}, expect: {Out: [[5]]}}
    - {at: 1500, expect: {Out: [[3], [null]]}, stored: 0}
