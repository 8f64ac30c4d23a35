# A step whose `at` is before that of an earlier step sends a late event.

- name: a late row counts in a sliding window that it is inside, and leaves at its own time
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as s from In window time(100);
    insert expired events into Gone from In window time(100);
  steps:
    - {at: 1050, send: {In: [1]}, expect: {Out: [[1]]}}
    - {at: 1000, send: {In: [10]}, expect: {Out: [[11]]}}
    - {at: 1020, send: {In: [100]}, expect: {Out: [[111]]}}
    - {at: 950, send: {In: [5]}, rejected: 1}
    - {at: 1099, send: {In: [0]}, expect: {Out: [[111]]}}
    - {at: 1100, send: {In: [0]}, expect: {Out: [[101]], Gone: [[10]]}}
    - {at: 1120, expect: {Gone: [[100]]}}
    - {at: 2000, expect: {Gone: [[1], [0], [0]]}, stored: 0}

- name: a late row joins the open batch, and a running total has it even when the batch has closed
  sql: |
    create stream In (v int);
    insert into Sums select sum(v) as s from In window timeBatch(100);
    insert into Rows from In window timeBatch(100);
    insert into Total select sum(v) as s from In;
  steps:
    - {at: 1050, send: {In: [1]}, expect: {Total: [[1]]}}
    - {at: 1000, send: {In: [10]}, expect: {Total: [[11]]}}
    - {at: 999, send: {In: [100]}, expect: {Total: [[111]]}, rejected: 1}
    - {at: 1100, expect: {Sums: [[11]], Rows: [[1], [10]]}}
    - {at: 1099, send: {In: [0]}, expect: {Total: [[111]]}, rejected: 1}
    - {at: 2000}

- name: on.late run gives a late row the present time
  sql: |
    create source In with (type='kafka', on.late='run') (v int);
    insert into Out select v, eventTimestamp() as t from In window timeBatch(100);
  steps:
    - {at: 1050}
    - {at: 10, send: {In: [1]}}
    - {at: 1100, expect: {Out: [[1, 1050]]}}

- name: on.late dead-letter keeps a late row from every query
  sql: |
    create source In with (type='kafka', on.late='dead-letter') (v int);
    insert into Out from In;
  steps:
    - {at: 1050}
    - {at: 1049, send: {In: [1]}, rejected: 1}

- name: the last short batch counts in the long batch that contains it
  sql: |
    create stream In (v int);
    insert into Mid select sum(v) as s from In window timeBatch(10);
    insert into Sums select sum(s) as t from Mid window timeBatch(100);
    insert into Rows from Mid window timeBatch(100);
  steps:
    - {at: 1095, send: {In: [1]}}
    - {at: 1100, send: {In: [2]}, expect: {Sums: [[1]], Rows: [[1]]}}
    - {at: 1200, expect: {Sums: [[2]], Rows: [[2]]}}

- name: a result that a batch held back is not late
  sql: |
    create stream In (v int);
    insert into Mid from In window timeBatch(100);
    insert into Out from Mid window time(10);
  steps:
    - {at: 1000, send: {In: [1]}}
    - {at: 1100, expect: {Out: [[1]]}}

- name: a held result whose period has closed does not move another out of its own
  sql: |
    create stream In (v int);
    from In select v output all every 200 milliseconds insert into Mid;
    insert into Out select count() as n from Mid window timeBatch(100);
  steps:
    - {at: 1030, send: {In: [1]}}
    - {at: 1150, send: {In: [2]}}
    - {at: 1200, expect: {Out: [[2]]}}

- name: a late row does not replace a later one of its key
  sql: |
    create stream In (k string, v int);
    insert into Sums select sum(v) as s from In window unique:time(k, 100);
    insert into Last from In window unique:timeBatch(k, 100);
    insert into First from In window unique:firstTimeBatch(k, 100);
  steps:
    - {at: 1050, send: {In: [a, 1]}, expect: {Sums: [[1]]}}
    - {at: 1010, send: {In: [a, 2]}, rejected: 1}
    - {at: 1020, send: {In: [b, 10]}, expect: {Sums: [[11]]}}
    - {at: 1120, send: {In: [c, 0]}, expect: {Sums: [[1]], Last: [[a, 1], [b, 10]], First: [[a, 2], [b, 10]]}}

- name: a late repeat is never passed
  sql: |
    create stream In (k string);
    insert into Out from In#unique:deduplicate(k, 100);
  steps:
    - {at: 1000, send: {In: [a]}, expect: {Out: [[a]]}}
    - {at: 990, send: {In: [a]}}
    - {at: 1150}
    - {at: 1090, send: {In: [a]}, rejected: 1}

- name: a late row joins an open session, and not one that has ended
  sql: |
    create stream In (v int);
    insert expired events into Out from In window session(100);
  steps:
    - {at: 1000, send: {In: [1]}}
    - {at: 1120, expect: {Out: [[1]]}}
    - {at: 1050, send: {In: [2]}, rejected: 1}
    - {at: 1300, send: {In: [3]}}
    - {at: 1320}
    - {at: 1400, expect: {Out: [[3]]}}

- name: a late row is delayed from its own time
  sql: |
    create stream In (v int);
    insert into Out from In window delay(100);
  steps:
    - {at: 1050, send: {In: [1]}}
    - {at: 1000, send: {In: [2]}}
    - {at: 1100, expect: {Out: [[2]]}}
    - {at: 1150, expect: {Out: [[1]]}, stored: 0}

- name: externalTime goes by each row's own field
  sql: |
    create stream In (t long, v int);
    insert into Out select sum(v) as s from In window externalTime(t, 100);
  steps:
    - {send: {In: [1050, 1]}, expect: {Out: [[1]]}}
    - {send: {In: [1000, 10]}, expect: {Out: [[11]]}}
    - {send: {In: [950, 100]}, rejected: 1}
    - {send: {In: [1100, 0]}, expect: {Out: [[1]]}}

- name: a pattern does not match an event with an earlier one that came after it
  sql: |
    create stream A (v int); create stream B (v int);
    from every a=A -> b=B within 1 sec select a.v as a, b.v as b insert into Out;
  steps:
    - {at: 1050, send: {A: [1]}}
    - {at: 1000, send: {B: [2]}, rejected: 1}
    - {at: 1060, send: {B: [3]}, expect: {Out: [[1, 3]]}}

- name: where one key's match holds up the others, a pattern refuses a late row for a later one of any key
  sql: |
    create stream A (k string); create stream B (k string);
    from a=A -> b=B[k == a.k] select a.k as k insert into Out;
  steps:
    - {at: 1050, send: {A: [x]}}
    - {at: 1000, send: {A: [z]}, rejected: 1}
