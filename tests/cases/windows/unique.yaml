- name: ever expires the row that it replaces, and takes several keys
  sql: |
    create stream In (k string, j int, v int);
    insert all events into Out select v from In window unique:ever(k, j);
  steps:
    - {send: {In: [[a, 1, 10], [a, 2, 20], [null, 1, 30]]}, expect: {Out: [[10], [20], [30]]}}
    - {send: {In: [[a, 1, 11], [null, 1, 31]]}, expect: {Out: [[10], [11], [30], [31]]}, stored: 1}

- name: first drops repeats, and its key may be an expression
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window unique:first(v % 10);
  steps:
    - {send: {In: [[1], [2], [11]]}, expect: {Out: [[1], [2]]}}
    - {at: 999999, send: {In: [[12], [13]]}, expect: {Out: [[13]]}}

- name: time gives the replacing row a full duration
  sql: |
    create stream In (k string, v int);
    insert all events into Out select v from In window unique:sliding_time(k, 100 millisec);
  steps:
    - {send: {In: [[a, 1], [b, 2]]}, expect: {Out: [[1], [2]]}}
    - {at: 60, send: {In: [a, 3]}, expect: {Out: [[1], [3]]}}
    - {at: 159, expect: {Out: [[2]]}}
    - {at: 160, expect: {Out: [[3]]}, stored: 0}

- name: length expires the same key's row, or else the oldest
  sql: |
    create stream In (k string, v int);
    insert expired events into Gone select v from In window unique:sliding_length(k, 2);
  steps:
    - {send: {In: [[a, 1], [b, 2]]}}
    - {send: {In: [a, 3]}, expect: {Gone: [[1]]}}
    - {send: {In: [c, 4]}, expect: {Gone: [[2]]}}
    - {send: {In: [b, 5]}, expect: {Gone: [[3]]}, stored: 1}

- name: a batch by length counts keys, and keeps the latest or the first row of each
  sql: |
    create stream In (k string, v int);
    insert all events into Latest select v from In window unique:tumbling_length(k, 2);
    insert all events into First select v from In window unique:tumbling_first(k, 2);
  steps:
    - {send: {In: [[a, 1], [a, 2]]}}
    - {send: {In: [b, 3]}, expect: {Latest: [[2], [3]], First: [[1], [3]]}}
    - {send: {In: [[b, 4], [a, 5]]}, expect: {Latest: [[2], [3], [4], [5]], First: [[1], [3], [4], [5]]}}

- name: a batch by time keeps the latest or the first row of each key
  sql: |
    create stream In (k string, v int);
    insert all events into Latest select v from In window unique:tumbling_time(k, 100 millisec);
    insert all events into First select v from In window unique:tumbling_first_time(k, 100 millisec, 20);
  steps:
    - {at: 30, send: {In: [[a, 1], [b, 2], [a, 3]]}}
    - {at: 100, expect: {Latest: [[3], [2]]}}
    - {at: 120, expect: {First: [[1], [2]]}}
    - {at: 220, expect: {Latest: [[3], [2]], First: [[1], [2]]}, stored: 0}

- name: timeLengthBatch keeps collecting after it has closed by count
  sql: |
    create stream In (k string, v int);
    insert into Out select sum(v) as s from In window unique:tumbling_time_length(k, 100 millisec, 2);
  steps:
    - {send: {In: [[a, 1], [a, 2], [b, 4], [c, 8]]}, expect: {Out: [[6]]}}
    - {at: 100, expect: {Out: [[8]]}, stored: 0}

- name: externalTimeBatch keeps the latest row of each key
  sql: |
    create stream In (k string, t long, v int);
    insert all events into Out select v from In window unique:tumbling_external_time(k, t, 100 millisec, 0);
  steps:
    - {send: {In: [[a, 110, 1], [b, 120, 2], [a, 199, 3]]}}
    - {send: {In: [a, 200, 4]}, expect: {Out: [[3], [2]]}}
    - {send: {In: [b, 300, 5]}, expect: {Out: [[3], [2], [4]]}}

- name: deduplicate drops repeats for its duration, which they do not extend
  sql: |
    create stream In (k string, v int);
    insert into Out select v from In#unique:deduplicate(k, 100 millisec);
  steps:
    - {send: {In: [[a, 1], [a, 2], [b, 3]]}, expect: {Out: [[1], [3]]}}
    - {at: 100, send: {In: [a, 4]}}
    - {at: 101, send: {In: [a, 5]}, expect: {Out: [[5]]}}
    - {at: 202, stored: 0}

- name: a row whose key fails is left out, and the rest of its chunk goes on
  sql: |
    create stream In (k string, v int);
    insert into Out select sum(v) as s from In#window.unique:ever(str:split(k, '/', 1));
  steps:
    - {send: {In: [[x/a, 1], [bare, 2], [y/a, 4], [y/b, 8]]}, expect: {Out: [[12]]}, rejected: 1}

- name: reals that are equal are one key of unique:ever(k, x)
  sql: |
    create stream In (x double, k int);
    insert into Out select count() as n from In window unique:ever(k, x);
  steps:
    - {send: {In: [[0.0, 1]]}, expect: {Out: [[1]]}}
    - {send: {In: [[-0.0, 1]]}, expect: {Out: [[1]]}}

- name: reals that are equal are one key of unique:time(x, 1 min)
  sql: |
    create stream In (x float, k int);
    insert into Out select count() as n from In window unique:time(x, 1 min);
  steps:
    - {send: {In: [[0.0, 1]]}, expect: {Out: [[1]]}}
    - {send: {In: [[-0.0, 1]]}, expect: {Out: [[1]]}}

- name: reals that are equal are one key of frequent(2)
  sql: |
    create stream In (x double, k int);
    insert into Out select count() as n from In window frequent(2);
  steps:
    - {send: {In: [[0.0, 1]]}, expect: {Out: [[1]]}}
    - {send: {In: [[-0.0, 1]]}, expect: {Out: [[1]]}}
