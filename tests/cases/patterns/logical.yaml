# The one entry that a pattern always keeps says that it has started.

- name: and takes its events in either order
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b.v as y from every (a=A and b=B);
  steps:
    - {send: {A: [[k, 1], [k, 2]], B: [k, 3]}, expect: {Out: [[1, 3]]}}
    - {send: {B: [k, 4], A: [k, 5]}, expect: {Out: [[5, 4]]}, stored: 1}

- name: or takes whichever comes first, and the other is null
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select b.v as y, c.v as z, b is null as by_c from every a=A -> b=B or c=C;
  steps:
    - {send: {A: [0], C: [1], B: [2]}, expect: {Out: [[null, 1, true]]}}
    - {send: {A: [0], B: [3], C: [4]}, expect: {Out: [[3, null, false]]}, stored: 1}

- name: one event can be both sides of an and
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select x.v as x, y.v as y from every A -> x=B[v > 1] and y=B[k == 'p'];
  steps:
    - {send: {A: [k, 0], B: [p, 2]}, expect: {Out: [[2, 2]]}, stored: 1}

- name: half an and is deleted by within
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x from every a=A -> b=B and c=C within 100 millisec;
  steps:
    - {send: {A: [1], B: [0]}}
    - {at: 101, send: {C: [0]}, stored: 1}
