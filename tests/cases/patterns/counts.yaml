# The one entry that a pattern always keeps says that it has started.

- name: the next step opens at the least count, and collecting stops at the most
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a[0].v as head, a[last - 1].v as before, a[last].v as tail, a[3].v as none, a.v as list
    from a=A<2:3> -> b=B;
  steps:
    - {send: {A: [k, 1], B: [k, 0]}}
    - {send: {A: [[k, 2], [k, 3], [k, 4]]}}
    - {send: {B: [k, 0]}, expect: {Out: [[1, 2, 3, null, [1, 2, 3]]]}}

- name: a step that may be empty can be skipped
  sql: |
    create stream A (v int);
    create stream B (v int);
    create stream C (v int);
    insert into Out select a.v as x, b[last].v as y from every a=A -> b=B<:2> -> c=C;
  steps:
    - {send: {A: [1], C: [0]}, expect: {Out: [[1, null]]}}
    - {send: {A: [2], B: [[3], [4], [5]], C: [0]}, expect: {Out: [[2, 4]]}, stored: 1}

- name: a leading every that may be empty keeps matching
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a[last].v as x, b.v as y from every a=A<0:2> -> b=B;
  steps:
    - {send: {B: [k, 1]}, expect: {Out: [[null, 1]]}}
    - {send: {A: [k, 2], B: [k, 3]}, expect: {Out: [[2, 3]]}}

- name: a count that ends a pattern matches at its least
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a.v as x, b[last].v as y from every a=A -> b=B[k == a.k]<2:4>;
  steps:
    - {send: {A: [p, 1], B: [[p, 2], [q, 3]]}}
    - {send: {B: [[p, 4], [p, 5]]}, expect: {Out: [[1, 4]]}, stored: 1}

- name: within counts from the first of the repeated events
  sql: |
    create stream A (k string, v int);
    create stream B (k string, v int);
    insert into Out select a[0].v as x from every a=A<2> -> b=B within 100 millisec;
  steps:
    - {send: {A: [k, 1]}}
    - {at: 90, send: {A: [k, 2]}}
    - {at: 101, send: {B: [k, 0]}, stored: 1}
    - {send: {A: [[k, 3], [k, 4]], B: [k, 0]}, expect: {Out: [[3]]}}
