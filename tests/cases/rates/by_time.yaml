- name: all releases its rows as one chunk, in periods that count from the epoch
  sql: |
    create stream In (v int);
    insert into Held select v from In output all every 100 millisec;
    insert into Out select sum(v) as s from Held#window.batch();
  steps:
    - {at: 130, send: {In: [1]}}
    - {at: 199, send: {In: [2]}}
    - {at: 200, send: {In: [4]}, expect: {Out: [[3]]}}
    - {at: 900, expect: {Out: [[4]]}, stored: 0}

- name: first is silent for a period after each row that it passes, group by group
  sql: |
    create stream In (k string, v int);
    insert into Out select v from In group by k output first every 100 millisec;
  steps:
    - {at: 30, send: {In: [a, 1]}, expect: {Out: [[1]]}}
    - {at: 129, send: {In: [[a, 2], [b, 3]]}, expect: {Out: [[3]]}}
    - {at: 130, send: {In: [[a, 4], [b, 5]]}, expect: {Out: [[4]]}}
    - {at: 230, stored: 0}

- name: last gives each group's latest row, and nothing for an empty period
  sql: |
    create stream In (k string, v int);
    insert into Out select k, v from In group by k output last every 100 millisec;
  steps:
    - {send: {In: [[a, 1], [b, 2]]}}
    - {at: 50, send: {In: [a, 3]}}
    - {at: 900, expect: {Out: [[a, 3], [b, 2]]}, stored: 0}

- name: a row that a window gives on the boundary belongs to the next period
  sql: |
    create stream In (v int);
    insert all events into Out select v from In#window.time(100) output last every 100 millisec;
  steps:
    - {send: {In: [1]}}
    - {at: 50, send: {In: [2]}}
    - {at: 100, expect: {Out: [[2]]}}
    - {at: 200, expect: {Out: [[2]]}, stored: 0}
