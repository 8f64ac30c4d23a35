# The one entry that a pattern always keeps says that it has started.

- name: the very next event must fit
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from every a=A, b=B[v > a.v];
  steps:
    - {send: {A: [k, 5], B: [[k, 1], [k, 9]]}, stored: 1}
    - {send: {A: [[k, 1], [k, 2]], B: [k, 3]}, expect: {Out: [[2, 3]]}}

- name: without every a sequence has one try
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from a=A, b=B;
  steps:
    - {send: {A: [[k, 1], [k, 2]], B: [k, 0]}}
    - {send: {A: [k, 3], B: [k, 0]}}

- name: star, plus and question mark bound a step's repeats
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Star select b.v as y from every A, b=B*, C;
    insert into Plus select b.v as y from every A, b=B+, C;
    insert into Maybe select b[0].v as y from every A, b=B?, C;
  steps:
    - {send: {A: [0], C: [0]}, expect: {Star: [[[]]], Maybe: [[null]]}}
    - {send: {A: [0], B: [1], C: [0]}, expect: {Star: [[[1]]], Plus: [[[1]]], Maybe: [[1]]}}
    - {send: {A: [0], B: [[1], [2]], C: [0]}, expect: {Star: [[[1, 2]]], Plus: [[[1, 2]]]}}

- name: a repeated step can compare with its own last event
  sql: |
    create stream A (v int);
    insert into Peaks select a.v as low, b[last].v as high
    from every a=A, b=A[(b[last].v is null and v > a.v) or v > b[last].v]+, c=A[v < b[last].v];
  steps:
    - {send: {A: [[1], [3], [6], [4]]}, expect: {Peaks: [[1, 6]]}}

- name: a count may end a sequence
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b[last].v as y from every a=A, b=B<2:3>;
  steps:
    - {send: {A: [k, 1], B: [[k, 2], [k, 3], [k, 4]]}, expect: {Out: [[1, 3]]}}

- name: within ends a sequence's match too
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x from every a=A, b=B within 100 millisec;
  steps:
    - {send: {A: [k, 1]}}
    - {at: 101, stored: 1}
    - {send: {B: [k, 0]}}

- name: an absence in a sequence is broken by an event that fits
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from every a=A, not B for 100 millisec, c=C;
  steps:
    - {send: {A: [1], B: [0]}}
    - {at: 150, send: {C: [0]}}
    - {send: {A: [2]}}
    - {at: 250, send: {C: [0]}, expect: {Out: [[2]]}}

- name: an event that does not fit an absence leaves it in force
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from every a=A, not B[v > 5] and c=C;
  steps:
    - {send: {A: [1], B: [0], C: [0]}, expect: {Out: [[1]]}}
    - {send: {A: [2], B: [[0], [9]], C: [0]}}
    - {send: {A: [3], C: [0]}, expect: {Out: [[3]]}}

- name: without every a broken absence ends the sequence for good
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from a=A, not B and c=C;
  steps:
    - {send: {A: [1], B: [0], C: [0]}}
    - {send: {A: [2], C: [0]}}
    - {send: {A: [3], C: [0]}}
