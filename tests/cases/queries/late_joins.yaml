# A step whose `at` is before that of an earlier step sends a late event.

- name: a late row inside its sliding window is joined, and its pairs leave at its own time
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT count() AS n FROM A WINDOW time(100) AS a JOIN B WINDOW time(500) AS b;
    INSERT EXPIRED EVENTS INTO Gone SELECT a.v FROM A WINDOW time(100) AS a JOIN B WINDOW time(500) AS b;
  steps:
    - {at: 1050, send: {B: [0], A: [1]}, expect: {Out: [[1]]}}
    - {at: 1000, send: {A: [2]}, expect: {Out: [[2]]}}
    - {at: 950, send: {A: [3]}, rejected: 1}
    - {at: 1100, send: {B: [0]}, expect: {Out: [[2]], Gone: [[2]]}}
    - {at: 2000, expect: {Gone: [[1], [1]]}, stored: 0}

- name: a late row is paired in its open period, and in no later one
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT a.v AS a, b.v AS b FROM A WINDOW timeBatch(50) AS a FULL OUTER JOIN B WINDOW timeBatch(100) AS b;
  steps:
    - {at: 1070, send: {B: [10]}}
    - {at: 1000, send: {A: [1]}}
    - {at: 1110, send: {B: [20]}, expect: {Out: [[1, 10]]}}
    - {at: 1099, send: {A: [2]}, rejected: 1}
    - {at: 1200, expect: {Out: [[null, 20]]}}

- name: a late row with no window is refused by a time window, and answered by a count window
  sql: |
    CREATE STREAM Ask (id int); CREATE STREAM B (v int);
    INSERT INTO Timed SELECT id, v FROM Ask LEFT OUTER JOIN B WINDOW time(100);
    INSERT INTO Counted SELECT id, v FROM Ask LEFT OUTER JOIN B WINDOW length(1);
  steps:
    - {at: 1000, send: {B: [10]}}
    - {at: 1200}
    - {at: 1050, send: {Ask: [1]}, expect: {Counted: [[1, 10]]}, rejected: 1}
