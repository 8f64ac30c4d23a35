- name: without a window it repeats each group's latest row
  sql: |
    create stream In (k string, v int);
    insert into Out select k, sum(v) as s from In group by k output snapshot every 100 millisec;
  steps:
    - {send: {In: [[a, 1], [b, 2], [a, 4]]}}
    - {at: 200, expect: {Out: [[a, 5], [b, 2], [a, 5], [b, 2]]}}

- name: it gives the rows that are still in the window, equal ones included
  sql: |
    create stream In (v int);
    insert into Out select v from In#window.time(150) output snapshot every 100 millisec;
  steps:
    - {send: {In: [[1], [2]]}}
    - {at: 90, send: {In: [1]}}
    - {at: 100, expect: {Out: [[1], [2], [1]]}}
    - {at: 200, expect: {Out: [[1]]}}
    - {at: 900, stored: 0}

- name: an aggregate is given for as long as the window holds a row
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as s from In#window.time(150) output snapshot every 100 millisec;
  steps:
    - {send: {In: [1]}}
    - {at: 90, send: {In: [2]}}
    - {at: 200, expect: {Out: [[3], [2]]}}
    - {at: 900, stored: 0}

- name: each row of the window shows the present aggregates
  sql: |
    create stream In (k string, v int);
    insert into Rows select k, sum(v) as s from In#window.length(3) output snapshot every 100 millisec;
    insert into Groups select k, sum(v) as s from In#window.length(3) group by k output snapshot every 100 millisec;
  steps:
    - {send: {In: [[c, 8], [a, 1], [b, 2], [a, 4]]}}
    - {at: 100, expect: {Rows: [[a, 7], [b, 7], [a, 7]], Groups: [[a, 5], [b, 2]]}}

- name: a tumbling window shows its last batch until the next
  sql: |
    create stream In (v int);
    insert into Out select v from In#window.lengthBatch(2) output snapshot every 100 millisec;
  steps:
    - {send: {In: [[1], [2], [3]]}}
    - {at: 200, expect: {Out: [[1], [2], [1], [2]]}}
    - {send: {In: [4]}}
    - {at: 300, expect: {Out: [[3], [4]]}}

- name: a group is shown exactly while its aggregates pass having
  sql: |
    create stream In (v int);
    insert into Out select count() as n from In#window.time(250) having n == 1 output snapshot every 100 millisec;
  steps:
    - {send: {In: [1]}}
    - {at: 110, send: {In: [2]}, expect: {Out: [[1]]}}
    - {at: 200}
    - {at: 300, expect: {Out: [[1]]}}
    - {at: 900, stored: 0}

- name: it gives the rows that a named window holds
  sql: |
    create stream In (v int);
    create window Recent (v int) time(150);
    insert into Recent from In;
    insert into Out select v from Recent output snapshot every 100 millisec;
  steps:
    - {send: {In: [[1], [2]]}}
    - {at: 100, expect: {Out: [[1], [2]]}}
    - {at: 900, stored: 0}
