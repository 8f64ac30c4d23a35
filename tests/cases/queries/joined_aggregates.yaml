- name: a row leaves with the matches that it found, whatever the table holds by then
  sql: |
    CREATE STREAM Sales (item string); CREATE STREAM Changes (item string, cents int);
    CREATE TABLE Prices WITH (primary.key='item') (item string, cents int);
    UPDATE OR INSERT INTO Prices ON Prices.item == item FROM Changes;
    INSERT INTO Out SELECT count() AS n, sum(p.cents) AS cents
    FROM Sales WINDOW SLIDING_LENGTH(2) AS s JOIN Prices AS p ON p.item == s.item;
    INSERT EXPIRED EVENTS INTO Gone SELECT p.cents
    FROM Sales WINDOW SLIDING_LENGTH(2) AS s JOIN Prices AS p ON p.item == s.item;
  steps:
    - {send: {Sales: [tea]}}
    - {send: {Changes: [tea, 40]}}
    - {send: {Sales: [tea]}, expect: {Out: [[1, 40]]}}
    - {send: {Changes: [tea, 5]}}
    - {send: {Sales: [tea]}, expect: {Out: [[2, 45]]}}
    - {send: {Sales: [tea]}, expect: {Out: [[2, 10]], Gone: [[40]]}}

- name: a preserved row is counted as padded exactly while nothing matches it
  sql: |
    CREATE STREAM Asks (id int); CREATE STREAM Replies (id int);
    INSERT INTO Out SELECT count() AS pairs, count(r.id) AS answered
    FROM Asks WINDOW SLIDING_TIME(10 sec) AS a LEFT OUTER JOIN Replies WINDOW SLIDING_TIME(1 sec) AS r ON a.id == r.id;
  steps:
    - {send: {Asks: [1]}, expect: {Out: [[1, 0]]}}
    - {at: 100, send: {Replies: [1]}, expect: {Out: [[1, 1]]}}
    - {at: 2000, send: {Asks: [2]}, expect: {Out: [[2, 0]]}}
    - {at: 20000, stored: 0}

- name: a unidirectional join takes out no pair that it never made
  sql: |
    CREATE STREAM Asks (id int); CREATE STREAM Facts (id int);
    INSERT INTO Out SELECT count() AS n
    FROM Asks WINDOW SLIDING_LENGTH(1) AS a UNIDIRECTIONAL JOIN Facts WINDOW SLIDING_LENGTH(9) AS f ON a.id == f.id;
  steps:
    - {send: {Asks: [1]}}
    - {send: {Facts: [1]}}
    - {send: {Asks: [1]}, expect: {Out: [[1]]}}

- name: a pair that was joined by its timestamps leaves again
  sql: |
    CREATE STREAM Calls (id int); CREATE STREAM Answers (id int);
    INSERT INTO Out SELECT count() AS n
    FROM Calls WINDOW SLIDING_TIME(1 sec) AS c JOIN Answers WINDOW SLIDING_TIME(1 min) AS a
    ON c.id == a.id AND eventTimestamp(a) > eventTimestamp(c);
  steps:
    - {at: 0, send: {Calls: [1]}}
    - {at: 50, send: {Answers: [1]}, expect: {Out: [[1]]}}
    - {at: 2000, send: {Calls: [2]}}
    - {at: 2050, send: {Answers: [2]}, expect: {Out: [[1]]}}

- name: tumbling windows pair the rows of one period, and pad what has no match in it
  sql: |
    CREATE STREAM Sent (id int, at string); CREATE STREAM Got (id int, at string);
    INSERT INTO Out SELECT s.at AS sent, g.at AS got
    FROM Sent WINDOW TUMBLING_TIME(1 sec) AS s LEFT OUTER JOIN Got WINDOW TUMBLING_TIME(1 sec) AS g ON s.id == g.id;
  steps:
    - {at: 10, send: {Sent: [1, first], Got: [1, first]}}
    - {at: 1000, expect: {Out: [[first, first]]}}
    - {at: 1010, send: {Sent: [1, second]}}
    - {at: 2000, expect: {Out: [[second, null]]}}
    - {at: 9000, stored: 0}

- name: a sliding window joined to a tumbling one covers its pairs with the last batch
  sql: |
    CREATE STREAM Live (id int); CREATE STREAM Lots (id int);
    INSERT INTO Out SELECT count() AS n
    FROM Live WINDOW SLIDING_LENGTH(2) AS a JOIN Lots WINDOW TUMBLING_LENGTH(1) AS b ON a.id == b.id;
  steps:
    - {send: {Live: [1]}}
    - {send: {Lots: [1]}, expect: {Out: [[1]]}}
    - {send: {Live: [1]}, expect: {Out: [[2]]}}
    - {send: {Live: [1]}, expect: {Out: [[2]]}}

- name: a snapshot drops the padding of a row that has matched
  sql: |
    CREATE STREAM Asks (id int); CREATE STREAM Replies (id int);
    INSERT ALL EVENTS INTO Out SELECT a.id, r.id AS reply
    FROM Asks WINDOW SLIDING_TIME(3 sec) AS a LEFT OUTER JOIN Replies WINDOW SLIDING_TIME(5 sec) AS r ON a.id == r.id
    OUTPUT SNAPSHOT EVERY 2 sec;
  steps:
    - {at: 10, send: {Asks: [1]}}
    - {at: 20, send: {Replies: [1]}}
    - {at: 2000, expect: {Out: [[1, 1]]}}
    - {at: 9000, stored: 0}

- name: a pair of two named tumbling windows expires once, and with no row of the next period
  sql: |
    CREATE STREAM A (v int); CREATE STREAM B (v int);
    CREATE WINDOW Early (v int) TUMBLING_TIME(1 sec); CREATE WINDOW Later (v int) TUMBLING_TIME(1 sec);
    INSERT INTO Early FROM A; INSERT INTO Later FROM B;
    INSERT EXPIRED EVENTS INTO Gone SELECT l.v AS a, r.v AS b FROM Early AS l JOIN Later AS r;
  steps:
    - {at: 10, send: {A: [1], B: [2]}}
    - {at: 1010, send: {A: [3]}}
    - {at: 2000, expect: {Gone: [[1, 2]]}}
    - {at: 9000, stored: 0}
