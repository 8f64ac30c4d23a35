- name: a shorter period is joined by the longer one that it lies in
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT a.v AS a, b.v AS b
    FROM A WINDOW TUMBLING_TIME(1 sec) AS a LEFT OUTER JOIN B WINDOW TUMBLING_TIME(3 sec) AS b;
  steps:
    - {at: 10, send: {A: [1]}}
    - {at: 1500, send: {B: [10]}}
    - {at: 2500, send: {A: [2]}}
    - {at: 3000, send: {A: [3]}, expect: {Out: [[1, 10], [2, 10]]}}
    - {at: 6000, expect: {Out: [[3, null]]}}
    - {at: 9000, stored: 0}

- name: a streaming batch waits for the plain one that it is joined to
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT a.v AS a, b.v AS b
    FROM A WINDOW TUMBLING_TIME(1 sec, true) AS a JOIN B WINDOW TUMBLING_TIME(1 sec) AS b;
  steps:
    - {at: 10, send: {A: [1], B: [10]}}
    - {at: 1010, send: {A: [2], B: [20]}, expect: {Out: [[1, 10]]}}
    - {at: 2000, expect: {Out: [[2, 20]]}}
    - {at: 3000, stored: 0}

- name: two streaming batches pair the rows that both hold, whatever their periods
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT a.v AS a, b.v AS b
    FROM A WINDOW TUMBLING_TIME(2 sec, true) AS a JOIN B WINDOW TUMBLING_TIME(3 sec, true) AS b;
  steps:
    - {at: 10, send: {A: [1], B: [10]}, expect: {Out: [[1, 10]]}}
    - {at: 2000, send: {A: [2]}, expect: {Out: [[2, 10]]}}
    - {at: 3000, send: {B: [20]}, expect: {Out: [[2, 20]]}}

- name: the padding of both named windows expires
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    CREATE WINDOW Early (v int) TUMBLING_TIME(1 sec); CREATE WINDOW Later (v int) TUMBLING_TIME(1 sec);
    INSERT INTO Early FROM A; INSERT INTO Later FROM B;
    INSERT EXPIRED EVENTS INTO Gone SELECT l.v AS a, r.v AS b FROM Early AS l FULL OUTER JOIN Later AS r ON l.v == r.v;
  steps:
    - {at: 10, send: {A: [[1], [2]], B: [[2], [3]]}}
    - {at: 1010, send: {A: [3]}}
    - {at: 2000, expect: {Gone: [[null, 3], [1, null], [2, 2]]}}
    - {at: 3000, expect: {Gone: [[3, null]]}, stored: 0}
    - {at: 3010, send: {A: [4], B: [4]}}
    - {at: 5000, expect: {Gone: [[4, 4]]}, stored: 0}

- name: the only trigger's pairs expire as they were made, although the other named window has moved on
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    CREATE WINDOW Early (v int) TUMBLING_TIME(1 sec); CREATE WINDOW Later (v int) TUMBLING_TIME(1 sec);
    INSERT INTO Early FROM A; INSERT INTO Later FROM B;
    INSERT EXPIRED EVENTS INTO Gone SELECT l.v AS a, r.v AS b FROM Early AS l JOIN Later AS r UNIDIRECTIONAL;
  steps:
    - {at: 10, send: {A: [1], B: [10]}}
    - {at: 1010, send: {A: [2]}}
    - {at: 2000, expect: {Gone: [[1, 10]]}}
    - {at: 9000, stored: 0}

- name: a named window's row expires with the table's row that it found
  sql: |
    CREATE STREAM Sales (item string); CREATE STREAM Changes (item string, cents int);
    CREATE WINDOW Recent (item string) SLIDING_TIME(1 sec);
    CREATE TABLE Prices WITH (primary.key='item') (item string, cents int);
    UPDATE OR INSERT INTO Prices ON Prices.item == item FROM Changes;
    INSERT INTO Recent FROM Sales;
    INSERT EXPIRED EVENTS INTO Gone SELECT p.cents FROM Recent AS s JOIN Prices AS p ON p.item == s.item;
  steps:
    - {send: {Changes: [tea, 40], Sales: [tea]}}
    - {send: {Changes: [tea, 5]}}
    - {at: 1000, expect: {Gone: [[40]]}, stored: 1}

- name: a streaming window waits for the day's end in its zone
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    INSERT INTO Out SELECT a.v AS a, b.v AS b
    FROM A WINDOW TUMBLING_TIME(1 day, 'Asia/Tokyo', true) AS a JOIN B WINDOW TUMBLING_TIME(1 day, 'Asia/Tokyo') AS b;
  steps:
    - {at: 10, send: {A: [1]}}
    - {at: 53999999, send: {B: [10]}}
    - {at: 54000000, send: {A: [2]}, expect: {Out: [[1, 10]]}}
