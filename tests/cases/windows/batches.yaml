- name: batch expires the last chunk as the next one comes
  sql: |
    create stream In (v int);
    insert all events into All select v from In window tumbling();
    insert into Sum select sum(v) as s from In window tumbling();
  steps:
    - {send: {In: [[1], [2]]}, expect: {All: [[1], [2]], Sum: [[3]]}}
    - {send: {In: [4]}, expect: {All: [[1], [2], [4]], Sum: [[4]]}, stored: 1}

- name: batch with a length cuts a chunk, and a short last piece goes out too
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as s from In#window.batch(2);
  steps:
    - {send: {In: [[1], [2], [4], [8], [16]]}, expect: {Out: [[3], [12], [16]]}, stored: 0}

- name: lengthBatch is silent until it is full, and then expires the batch before
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window tumbling_length(2);
  steps:
    - {send: {In: [1]}}
    - {send: {In: [2]}, expect: {Out: [[1], [2]]}}
    - {send: {In: [[3], [4], [5]]}, expect: {Out: [[1], [2], [3], [4]]}}

- name: lengthBatch stores nothing between batches unless expired rows are wanted
  sql: |
    create stream In (k string, v int);
    insert into Out select k, sum(v) as s from In#window.lengthBatch(3) group by k;
  steps:
    - {send: {In: [[a, 1], [b, 2], [a, 4]]}, expect: {Out: [[a, 5], [b, 2]]}, stored: 0}
    - {send: {In: [[b, 1], [b, 1], [b, 1]]}, expect: {Out: [[b, 3]]}, stored: 0}

- name: a streaming lengthBatch passes rows at once, and starts afresh with the row after a full batch
  sql: |
    create stream In (v int);
    insert into Sum select sum(v) as s from In#window.lengthBatch(2, true);
    insert expired events into Gone select v from In#window.lengthBatch(2, true);
  steps:
    - {send: {In: [1]}, expect: {Sum: [[1]]}}
    - {send: {In: [2]}, expect: {Sum: [[3]]}}
    - {send: {In: [4]}, expect: {Sum: [[4]], Gone: [[1], [2]]}}

- name: a filter after a tumbling window does not stop the aggregates from being cleared
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as s from In#window.lengthBatch(2)[v > 1];
  steps:
    - {send: {In: [[1], [5]]}, expect: {Out: [[5]]}}
    - {send: {In: [[1], [7]]}, expect: {Out: [[7]]}}

- name: timeBatch counts from the epoch, and a row on the boundary belongs to the next batch
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window tumbling_time(100 millisec);
  steps:
    - {at: 170, send: {In: [1]}}
    - {at: 199}
    - {at: 200, send: {In: [2]}, expect: {Out: [[1]]}}
    - {at: 300, expect: {Out: [[1], [2]]}}
    - {at: 400, expect: {Out: [[2]]}, stored: 0}

- name: timeBatch counts from its start, and an empty period gives no row
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as s from In#window.timeBatch(100, 1030);
  steps:
    - {send: {In: [[1], [2]]}}
    - {at: 30, expect: {Out: [[3]]}, stored: 0}
    - {at: 500, send: {In: [4]}}
    - {at: 529}
    - {at: 530, expect: {Out: [[4]]}}

- name: a streaming timeBatch passes rows at once, and expires them at the boundary
  sql: |
    create stream In (v int);
    insert into Sum select sum(v) as s from In#window.timeBatch(100, true);
    insert expired events into Gone select v from In#window.timeBatch(100, 0, true);
  steps:
    - {send: {In: [1]}, expect: {Sum: [[1]]}}
    - {at: 99, send: {In: [2]}, expect: {Sum: [[3]]}}
    - {at: 100, send: {In: [4]}, expect: {Sum: [[4]], Gone: [[1], [2]]}}
    - {at: 200, expect: {Gone: [[4]]}, stored: 0}

- name: every key of a partition gets its own time batch
  sql: |
    create stream In (k string, v int);
    partition with (k of In) begin
      insert into Out select k, sum(v) as s from In#window.timeBatch(100);
    end;
  steps:
    - {send: {In: [[a, 1], [b, 2], [a, 4]]}}
    - {at: 100, expect: {Out: [[a, 5], [b, 2]]}, stored: 0}

- name: a join sees only the last time batch that went out
  sql: |
    create stream In (v int);
    create stream Ask (id int);
    insert into Out select id, v from Ask join In#window.timeBatch(100);
  steps:
    - {send: {In: [1]}}
    - {send: {Ask: [1]}}
    - {at: 150, send: {In: [2], Ask: [2]}, expect: {Out: [[2, 1]]}}
    - {at: 250, send: {Ask: [3]}, expect: {Out: [[3, 2]]}}
    - {at: 300, send: {Ask: [4]}, stored: 0}

- name: a join of named tumbling windows pairs no rows of different periods
  sql: |
    create stream A (v int);
    create stream B (v int);
    create window Zebra (v int) tumbling_time(100 millisec);
    create window Ant (v int) tumbling_time(100 millisec);
    insert into Zebra from A;
    insert into Ant from B;
    insert into Out select Zebra.v as z, Ant.v as a from Zebra join Ant;
  steps:
    - {send: {A: [1], B: [2]}}
    - {at: 150, send: {A: [3]}, expect: {Out: [[1, 2]]}}
    - {at: 200}
    - {at: 300, stored: 0}

- name: externalTimeBatch closes when a row passes its end, and a late row is refused
  sql: |
    create stream In (t long, v int);
    insert all events into Out select v from In window tumbling_external_time(t, 100 millisec);
  steps:
    - {send: {In: [[1030, 1], [1129, 2]]}}
    - {at: 9000}
    - {send: {In: [1130, 3]}, expect: {Out: [[1], [2]]}}
    - {send: {In: [1000, 4]}, rejected: 1}
    - {send: {In: [5000, 5]}, expect: {Out: [[1], [2], [3]]}}

- name: externalTimeBatch sends a batch early on its timeout, and again whole only if it grew
  sql: |
    create stream In (t long, v int);
    insert into Out select t, sum(v) as s from In#window.externalTimeBatch(t, 100, 0, 50, true);
  steps:
    - {send: {In: [1030, 1]}}
    - {at: 50, expect: {Out: [[1100, 1]]}}
    - {at: 120, send: {In: [1040, 2]}}
    - {at: 150, expect: {Out: [[1100, 3]]}}
    - {at: 400, send: {In: [1100, 4]}}
    - {at: 450, expect: {Out: [[1200, 4]]}}

- name: cron gives its rows out on the schedule, and expires them at the next tick that has rows
  sql: |
    create stream In (v int);
    insert all events into All select v from In window cron('*/5 * * * * ?');
    insert into Sum select sum(v) as s from In window cron('*/5 * * * * ?');
  steps:
    - {at: 1000, send: {In: [[1], [2]]}}
    - {at: 4999}
    - {at: 5000, expect: {All: [[1], [2]], Sum: [[3]]}}
    - {at: 20000, send: {In: [4]}}
    - {at: 25000, expect: {All: [[1], [2], [4]], Sum: [[4]]}}

- name: the row that breaks an expressionBatch opens the next batch, or ends this one
  sql: |
    create stream In (v int);
    insert all events into Next select v from In window tumbling_expression('count() <= 2');
    insert into This select v from In window tumbling_expression('count() <= 2', true);
  steps:
    - {send: {In: [[1], [2]]}}
    - {send: {In: [3]}, expect: {Next: [[1], [2]], This: [[1], [2], [3]]}}
    - {send: {In: [[4], [5]]}, expect: {Next: [[1], [2], [3], [4]]}}
    - {send: {In: [6]}, expect: {This: [[4], [5], [6]]}}

- name: a streaming expressionBatch passes rows at once, and a join sees its open batch
  sql: |
    create stream In (k string, v int);
    create stream Ask (id int);
    insert all events into Out select v from In#window.expressionBatch('first.k == last.k', false, true);
    insert into Seen select v from Ask join In#window.expressionBatch('first.k == last.k', false, true);
  steps:
    - {send: {In: [[a, 1], [a, 2]]}, expect: {Out: [[1], [2]]}}
    - {send: {In: [b, 3]}, expect: {Out: [[1], [2], [3]]}}
    - {send: {Ask: [0]}, expect: {Seen: [[3]]}}

- name: a chunk that a filter leaves empty is no batch, so the batch before it stays
  sql: |
    create stream In (v int);
    insert expired events into Gone select v from In[v > 0]#window.batch();
  steps:
    - {send: {In: [1]}}
    - {send: {In: [[0], [-1]]}}
    - {send: {In: [2]}, expect: {Gone: [[1]]}}
