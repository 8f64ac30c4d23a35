- name: a join can order by a field that it does not select
  sql: |
    CREATE STREAM Ask (id int);
    CREATE STREAM Add (name string, rank int);
    CREATE TABLE Names (name string, rank int);
    INSERT INTO Names FROM Add;
    INSERT INTO Top SELECT name FROM Ask JOIN Names ORDER BY rank DESC LIMIT 2;
    INSERT INTO Paced SELECT name FROM Ask JOIN Names GROUP BY name ORDER BY rank OUTPUT EVERY 3 EVENTS;
  steps:
    - {send: {Add: [[b, 2], [a, 1], [c, 3]]}}
    - {send: {Ask: [1]}, expect: {Top: [[c], [b]], Paced: [[a], [b], [c]]}}

- name: in a repeated step's own filter, index 0 is the candidate until the step holds an event
  sql: |
    CREATE STREAM Tick (v int);
    CREATE STREAM Stop (v int);
    INSERT INTO Run SELECT t.v FROM t=Tick[v >= t[0].v]<1:> -> Stop;
  steps:
    - {send: {Tick: [5]}}
    - {send: {Tick: [3]}}
    - {send: {Tick: [6]}}
    - {send: {Stop: [0]}, expect: {Run: [[[5, 6]]]}}

- name: set and case widen a number
  sql: |
    CREATE STREAM Add (k int, v double);
    CREATE STREAM Set (k int);
    CREATE STREAM Ask (k int);
    CREATE TABLE T (k int, v double);
    INSERT INTO T FROM Add;
    UPDATE T SET v = 7 ON T.k == k FROM Set;
    INSERT INTO Out SELECT v, CASE WHEN v > 5 THEN 1 ELSE 0.5 END AS w FROM Ask JOIN T;
  steps:
    - {send: {Add: [1, 0.5]}}
    - {send: {Set: [1]}}
    - {send: {Ask: [1]}, expect: {Out: [[7.0, 1.0]]}}

- name: where can test a field that is not selected
  sql: |
    CREATE STREAM S (id int, v int);
    INSERT INTO Out SELECT id FROM S WHERE v > 1;
  steps:
    - {send: {S: [[1, 1], [2, 2]]}, expect: {Out: [[2]]}}

- name: the missing side of an outer join is null
  sql: |
    CREATE STREAM S (id int);
    CREATE TABLE T WITH (type='kafka') (id int);
    INSERT INTO Out SELECT s IS NULL AS noLeft, t IS NULL AS noRight FROM S AS s LEFT JOIN T AS t ON s.id = t.id;
  steps:
    - {send: {S: [1]}, expect: {Out: [[false, true]]}}

- name: a field called null is that field
  sql: |
    CREATE STREAM S (null int);
    INSERT INTO Out SELECT null + 1 AS n FROM S;
  steps:
    - {send: {S: [1]}, expect: {Out: [[2]]}}
