# The one entry that a pattern always keeps says that it has started.

- name: an absence matches by timer, unless an event that fits ends it
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, eventTimestamp() as at from every a=A -> not B[k == a.k] for 100 millisec;
  steps:
    - {at: 10, send: {A: [[p, 1], [q, 2]]}}
    - {at: 109, send: {B: [p, 0]}}
    - {at: 110, send: {B: [q, 0]}, expect: {Out: [[2, 110]]}, stored: 1}

- name: a leading absence starts its wait again at each event that fits
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select b.v as y from not A for 100 millisec -> b=B;
  steps:
    - {at: 0}
    - {at: 60, send: {A: [k, 0]}}
    - {at: 159, send: {B: [k, 1]}}
    - {at: 160, send: {B: [[k, 2], [k, 3]]}, expect: {Out: [[2]]}}

- name: a leading absence under every matches once in each silent period
  sql: |
    create stream A (v int);
    insert into Out select eventTimestamp() as at from every not A for 100 millisec;
  steps:
    - {at: 0}
    - {at: 250, send: {A: [0]}, expect: {Out: [[100], [200]]}}
    - {at: 450, expect: {Out: [[350], [450]]}}

- name: the step after an absence opens only when the silence is complete
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select c.v as z from every a=A -> not B for 100 millisec -> c=C;
  steps:
    - {send: {A: [0], C: [1]}}
    - {at: 100, send: {B: [0], C: [2]}, expect: {Out: [[2]]}, stored: 1}

- name: not and needs its event before any of the other
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from every a=A -> not B and c=C;
  steps:
    - {send: {A: [1], B: [0], C: [0]}, stored: 1}
    - {send: {A: [2], C: [0]}, expect: {Out: [[2]]}, stored: 1}

- name: a timed absence in an and needs both, in either order
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from every a=A -> not B for 100 millisec and c=C;
  steps:
    - {send: {A: [1], C: [0]}}
    - {at: 100, send: {A: [2]}, expect: {Out: [[1]]}}
    - {at: 300, send: {C: [0]}, expect: {Out: [[2]]}, stored: 1}

- name: a timed absence in an or gives one match, by whichever comes first
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x, c.v as z from every a=A -> not B for 100 millisec or c=C;
  steps:
    - {send: {A: [1], C: [7]}, expect: {Out: [[1, 7]]}}
    - {at: 50, send: {A: [2]}}
    - {at: 150, send: {C: [8]}, expect: {Out: [[2, null]]}, stored: 1}

- name: an absence after a count is timed from the last event collected
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a[last].v as x from a=A<1:3> -> not B for 100 millisec;
  steps:
    - {send: {A: [k, 1]}}
    - {at: 60, send: {A: [k, 2]}}
    - {at: 159}
    - {at: 160, expect: {Out: [[2]]}}

- name: a key's leading absence is timed from its first event
  sql: |
    create stream A (k string, v int);
    partition with (k of A) begin
      insert into Out select a.k from not A[v > 5] for 100 millisec -> a=A;
    end;
  steps:
    - {send: {A: [p, 1]}}
    - {at: 50, send: {A: [q, 1]}}
    - {at: 120, send: {A: [[p, 1], [q, 1]]}, expect: {Out: [[p]]}}
