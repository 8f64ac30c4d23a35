# At 200 the first query gives the rows of 50 as expired, with the time 200, and then those of 150 with their own.
- name: a row of the next period does not shut out a result of the closing one, in totals
  sql: |
    create stream In (v int);
    insert all events into Both select v from In#window.timeBatch(100);
    insert into Out select sum(v) as s from Both#window.timeBatch(200);
  steps:
    - {at: 50, send: {In: [1]}}
    - {at: 150, send: {In: [10]}}
    - {at: 200, expect: {Out: [[11]]}}
    - {at: 400, expect: {Out: [[11]]}, stored: 0}

- name: a row of the next period does not shut out a result of the closing one, in rows
  sql: |
    create stream In (k string, v int);
    insert all events into Both select k, v from In#window.timeBatch(100);
    insert into Rows select v from Both#window.timeBatch(200);
    insert into First select v from Both#window.unique:firstTimeBatch(k, 200);
    insert into Last select v from Both#window.unique:timeBatch(k, 200);
    insert into Few select v from Both#window.unique:timeLengthBatch(k, 200, 5);
  steps:
    - {at: 50, send: {In: [a, 1]}}
    - {at: 150, send: {In: [b, 2]}}
    - {at: 200, expect: {Rows: [[1], [2]], First: [[1], [2]], Last: [[1], [2]], Few: [[1], [2]]}}
    - {at: 400, expect: {Rows: [[1], [2]], First: [[1], [2]], Last: [[1], [2]], Few: [[1], [2]]}, stored: 0}

- name: a row of the next period does not take the closing one's place in an empty window
  sql: |
    create stream In (v int);
    insert into Both select v from In[v == 1]#window.delay(50);
    insert into Both select v from In[v == 2]#window.timeBatch(100);
    insert into Rows select v from Both#window.timeBatch(200);
    insert into Sums select sum(v) as s from Both#window.timeBatch(200);
  steps:
    - {at: 150, send: {In: [[1], [2]]}}
    - {at: 200, expect: {Rows: [[2]], Sums: [[2]]}}
    - {at: 400, expect: {Rows: [[1]], Sums: [[1]]}, stored: 0}

- name: a streaming timeBatch passes the closing period's results before the next one's rows
  sql: |
    create stream In (v int);
    insert all events into Both select v from In#window.timeBatch(100);
    insert into Out select sum(v) as s from Both#window.timeBatch(200, true);
  steps:
    - {at: 50, send: {In: [1]}}
    - {at: 150, send: {In: [10]}, expect: {Out: [[1]]}}
    - {at: 200, expect: {Out: [[11], [1]]}}
    - {at: 300, expect: {Out: [[11]]}}
    - {at: 400, stored: 0}

- name: cron counts a result in its own period, and a row of the next one expires no batch
  sql: |
    create stream In (v int);
    insert all events into Both select v from In#window.timeBatch(1 sec);
    insert into Out select v from Both#window.cron('*/2 * * * * ?');
    insert expired events into Gone select v from Both#window.cron('*/2 * * * * ?');
  steps:
    - {at: 500, send: {In: [1]}}
    - {at: 1500, send: {In: [2]}}
    - {at: 2000, expect: {Out: [[1], [2]]}}
    - {at: 4000, expect: {Out: [[1], [2]], Gone: [[1], [2]]}}
    - {at: 6500, send: {In: [3]}}
    - {at: 8000, expect: {Out: [[3]], Gone: [[1], [2]]}}
    - {at: 10000, expect: {Out: [[3]], Gone: [[3]]}}

- name: a join of time batches pairs a result in its own period, though a row of the next came first
  sql: |
    create stream In (v int);
    create stream Other (w int);
    insert all events into Both select v from In#window.timeBatch(100);
    insert into Out select v, w from Both#window.timeBatch(200) join Other#window.timeBatch(200);
  steps:
    - {at: 50, send: {In: [1], Other: [7]}}
    - {at: 150, send: {In: [2]}}
    - {at: 200, expect: {Out: [[1, 7], [2, 7]]}}
    - {at: 250, send: {Other: [8]}}
    - {at: 400, expect: {Out: [[1, 8], [2, 8]]}}

- name: a row that waits for the boundary fails once, and is in no total
  sql: |
    create stream In (v int);
    insert into Later select v from In#window.delay(50);
    insert into Out select sum(v * v) as s from Later#window.timeBatch(200);
  steps:
    - {at: 150, send: {In: [[2], [2000000000], [3]]}}
    - {at: 200, rejected: 1}
    - {at: 400, expect: {Out: [[13]]}, stored: 0}
