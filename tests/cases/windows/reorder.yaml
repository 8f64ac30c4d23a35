- name: kslack holds rows back by the worst lateness that it has seen
  sql: |
    create stream In (t long);
    insert into Out select t from In#reorder:kslack(t);
  steps:
    - {send: {In: [10]}, expect: {Out: [[10]]}}
    - {send: {In: [7]}}
    - {send: {In: [12]}, expect: {Out: [[7]]}}
    - {send: {In: [11]}}
    - {send: {In: [17]}, expect: {Out: [[11]]}}
    - {send: {In: [30]}, expect: {Out: [[12], [17]]}}

- name: kslack lets every row go at its timeout, and can drop those that are too late
  sql: |
    create stream In (t long);
    insert into Out select t from In#reorder:kslack(t, 100L, true);
  steps:
    - {send: {In: [10]}, expect: {Out: [[10]]}}
    - {send: {In: [[7], [10]]}}
    - {at: 100, expect: {Out: [[10]]}}

- name: akslack shortens its wait while the rows come in order
  sql: |
    create stream In (t long, v double);
    insert into Fixed select t from In#reorder:kslack(t);
    insert into Adaptive select t from In#reorder:akslack(t, v, 2L, -1L, -1L, false, 0.9, 0.1);
  steps:
    - {send: {In: [100, 1.0]}, expect: {Fixed: [[100]], Adaptive: [[100]]}}
    - {send: {In: [[1, 1.0], [101, 1.0]]}, expect: {Fixed: [[1]], Adaptive: [[1]]}}
    - {send: {In: [[102, 1.0], [103, 1.0], [104, 1.0], [140, 1.0]]}, expect: {Adaptive: [[101], [102], [103], [104]]}}
