# The one entry that a pattern always keeps says that it has started.

- name: without every a pattern matches once, and ignores what comes between
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from a=A -> b=B[v > a.v];
  steps:
    - {send: {A: [[k, 5], [k, 1]], B: [k, 2]}}
    - {send: {B: [k, 6]}, expect: {Out: [[5, 6]]}}
    - {send: {A: [k, 1], B: [k, 9]}}

- name: each event opens its own match, one event completes all that it fits, and nothing is left
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from every a=A -> b=B[k == a.k];
  steps:
    - {send: {A: [[p, 1], [q, 2], [p, 3]]}}
    - {send: {B: [p, 7]}, expect: {Out: [[1, 7], [3, 7]]}}
    - {send: {B: [[p, 8], [q, 9]]}, expect: {Out: [[2, 9]]}, stored: 1}

- name: a null ties nothing together
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from every a=A -> b=B[k == a.k] within 1 sec;
  steps:
    - {send: {A: [null, 1], B: [null, 2]}}
    - {at: 1001, stored: 1}

- name: an every around several steps starts again only when they are complete
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from every (a=A -> b=B);
  steps:
    - {send: {A: [[k, 1], [k, 2]], B: [[k, 3], [k, 4]]}, expect: {Out: [[1, 3]]}}
    - {send: {A: [k, 5], B: [k, 6]}, expect: {Out: [[5, 6]]}, stored: 1}

- name: an event moves a match on by one step, and can also open another
  sql: |
    create stream A (v int);
    insert into Out select a.v as x, b.v as y, c.v as z from every a=A -> b=A -> c=A;
  steps:
    - {send: {A: [[1], [2], [3], [4]]}, expect: {Out: [[1, 2, 3], [2, 3, 4]]}}

- name: within includes its last instant, and then the match is deleted with no further event
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from every a=A -> b=B[k == a.k] within 100 millisec;
  steps:
    - {send: {A: [[p, 1], [q, 2]]}}
    - {at: 100, send: {B: [p, 0]}, expect: {Out: [[1]]}}
    - {at: 101, stored: 1}
    - {send: {B: [q, 0]}}

- name: an every around several steps starts again when within ends its match
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from every (a=A -> b=B) within 100 millisec;
  steps:
    - {send: {A: [k, 1]}}
    - {at: 101, send: {A: [k, 2], B: [k, 0]}, expect: {Out: [[2]]}}

- name: a later every pairs the first event with each that follows, until within ends it
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from a=A -> every b=B within 100 millisec;
  steps:
    - {send: {A: [k, 1], B: [[k, 2], [k, 3]]}, expect: {Out: [[1, 2], [1, 3]]}}
    - {at: 101, send: {B: [[k, 4], [k, 5]]}}

- name: aggregates over matches give a row for each and only grow
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select count() as n, sum(a.v) as s from every a=A -> b=B;
  steps:
    - {send: {A: [[k, 1], [k, 2]], B: [k, 0]}, expect: {Out: [[1, 1], [2, 3]]}}
    - {send: {A: [k, 4], B: [k, 0]}, expect: {Out: [[3, 7]]}}

- name: an event whose filter fails is rejected, and the open matches stay
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from every a=A -> b=B[str:split(k, '/', 1) == a.k];
  steps:
    - {send: {A: [p, 1], B: [bare, 0]}, rejected: 1}
    - {send: {B: [x/p, 0]}, expect: {Out: [[1]]}, stored: 1}

- name: a row that expires from a named window is not an event for a pattern
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    create window W (k string, v int) sliding_length(1);
    insert into W from A;
    insert into Out select w.v from every w=W -> B;
  steps:
    - {send: {A: [[k, 1], [k, 2]], B: [k, 0]}, expect: {Out: [[1], [2]]}}
