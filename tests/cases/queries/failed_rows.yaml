- name: a row that fails once it has been counted is taken out again
  sql: |
    CREATE STREAM Notes (kg int, text string);
    INSERT INTO Out SELECT count() AS n, max(kg) AS most, list:collect(kg) AS each,
                           ifThenElse(count() > 1, math:parseInt(text), 0) AS number
    FROM Notes;
  steps:
    - {send: {Notes: [1, "5"]}, expect: {Out: [[1, 1, [1], 0]]}}
    - {send: {Notes: [[99, five], [2, "6"]]}, expect: {Out: [[2, 2, [1, 2], 6]]}, rejected: 1}

- name: a row that overflows a sum fails, and takes nothing out when it leaves
  sql: |
    CREATE STREAM Debts (cents long);
    INSERT INTO Short SELECT sum(cents) AS total FROM Debts WINDOW SLIDING_LENGTH(2);
    INSERT INTO Timed SELECT sum(cents) AS total FROM Debts WINDOW SLIDING_TIME(25 millisec);
  steps:
    - {at: 0, send: {Debts: [5000000000000000000]}, expect: {Short: [[5000000000000000000]], Timed: [[5000000000000000000]]}}
    - {at: 15, send: {Debts: [5000000000000000000]}, rejected: 2}
    - {at: 30, send: {Debts: [1]}, expect: {Short: [[1]], Timed: [[1]]}}
    - {at: 45, send: {Debts: [2]}, expect: {Short: [[3]], Timed: [[3]]}}

- name: a row that takes a total of reals to infinity fails
  sql: |
    CREATE STREAM Masses (kg double);
    INSERT INTO Out SELECT sum(kg) AS total, count() AS n FROM Masses WINDOW TUMBLING_TIME(1 sec);
  steps:
    - {send: {Masses: [[1.0e+308], [1.0e+308], [-1.0e+308]]}, rejected: 1}
    - {at: 1000, expect: {Out: [[0.0, 2]]}}

- name: a row of a batch fails as it comes, and keeps its place
  sql: |
    CREATE STREAM Cells (text string);
    INSERT INTO Total SELECT sum(math:parseInt(text)) AS total FROM Cells WINDOW TUMBLING_LENGTH(3);
    INSERT INTO Each SELECT math:parseInt(text) AS n FROM Cells WINDOW TUMBLING_LENGTH(3);
  steps:
    - {send: {Cells: ["4"]}}
    - {send: {Cells: [four]}, rejected: 2}
    - {send: {Cells: ["5"]}, expect: {Total: [[9]], Each: [[4], [5]]}, stored: 0}

- name: a row that overflows one bucket of an aggregation is in none
  sql: |
    CREATE STREAM Debts (cents long, at long); CREATE STREAM Ask (per string);
    CREATE AGGREGATION Owed SELECT count() AS n, sum(cents) AS cents FROM Debts AGGREGATE BY at EVERY min ... hour;
    INSERT INTO Out SELECT o.n FROM Ask AS a JOIN Owed AS o WITHIN 0L, 3600000L PER a.per;
  steps:
    - {send: {Debts: [[5000000000000000000, 0], [5000000000000000000, 60000]]}, rejected: 1}
    - {send: {Ask: [[minutes], [hours]]}, expect: {Out: [[1], [1]]}}

- name: a result set whose sum overflows gives no partial total
  sql: |
    CREATE STREAM Debts (cents long); CREATE STREAM Ask (id int); CREATE TABLE Book (cents long);
    INSERT INTO Book FROM Debts;
    INSERT INTO Out SELECT sum(b.cents) AS total FROM Ask JOIN Book AS b;
  steps:
    - {send: {Debts: [[5000000000000000000], [5000000000000000000]]}}
    - {send: {Ask: [1]}, rejected: 1}

- name: a group whose only row failed does not wait for its time to live
  sql: |
    CREATE STREAM Notes (k string, text string);
    @ttl('1 sec')
    INSERT INTO Out SELECT k, count() AS n, json:group(text) AS texts FROM Notes GROUP BY k;
  steps:
    - {at: 0, send: {Notes: [a, "{"]}, rejected: 1}
    - {at: 600, send: {Notes: [a, "1"]}, expect: {Out: [[a, 1, "[1]"]]}}
    - {at: 1200, send: {Notes: [a, "2"]}, expect: {Out: [[a, 2, "[1,2]"]]}}
    - {at: 5000, stored: 0}
