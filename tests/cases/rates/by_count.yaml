- name: all holds rows until there are enough
  sql: |
    create stream In (v int);
    insert into Out select v from In output every 3 events;
  steps:
    - {send: {In: [[1], [2]]}}
    - {send: {In: [[3], [4]]}, expect: {Out: [[1], [2], [3]]}}
    - {send: {In: [[5], [6]]}, expect: {Out: [[4], [5], [6]]}, stored: 0}

- name: first counts each group apart
  sql: |
    create stream In (k string, v int);
    insert into Out select k, v from In group by k output first every 2 events;
  steps:
    - {send: {In: [[a, 1], [b, 2]]}, expect: {Out: [[a, 1], [b, 2]]}}
    - {send: {In: [a, 3]}}
    - {send: {In: [[a, 4], [b, 5]]}, expect: {Out: [[a, 4]]}}
    - {send: {In: [a, 6]}, stored: 0}

- name: first of every one passes all
  sql: |
    create stream In (v int);
    insert into Out select v from In output first every 1 events;
  steps:
    - {send: {In: [[1], [2]]}, expect: {Out: [[1], [2]]}, stored: 0}

- name: first does not count the end of a batch as a row
  sql: |
    create stream In (v int);
    insert into Out select v from In#window.lengthBatch(2) output first every 3 events;
  steps:
    - {send: {In: [[1], [2]]}, expect: {Out: [[1]]}}
    - {send: {In: [[3], [4]]}, expect: {Out: [[4]]}}

- name: last counts all groups together, and gives the latest row of each
  sql: |
    create stream In (k string, v int);
    insert into Out select k, sum(v) as s from In group by k output last every 3 events;
  steps:
    - {send: {In: [a, 1]}}
    - {send: {In: [b, 2]}}
    - {send: {In: [a, 4]}, expect: {Out: [[a, 5], [b, 2]]}}

- name: each key of a partition is counted apart
  sql: |
    create stream In (k string, v int);
    partition with (k of In) begin
      insert into Out select v from In output last every 2 events;
    end;
  steps:
    - {send: {In: [[a, 1], [b, 2]]}}
    - {send: {In: [[b, 3], [a, 4]]}, expect: {Out: [[3], [4]]}, stored: 0}
