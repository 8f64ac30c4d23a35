- name: the next extreme is found when one expires, and a forever extreme stays
  sql: |
    CREATE STREAM Depths (cm int);
    INSERT INTO Out SELECT min(cm) AS low, max(cm) AS high, minForever(cm) AS record
    FROM Depths WINDOW SLIDING_LENGTH(2);
  steps:
    - {send: {Depths: [3]}, expect: {Out: [[3, 3, 3]]}}
    - {send: {Depths: [9]}, expect: {Out: [[3, 9, 3]]}}
    - {send: {Depths: [5]}, expect: {Out: [[5, 9, 3]]}}
    - {send: {Depths: [null]}, expect: {Out: [[5, 5, 3]]}}

- name: a new batch of a tumbling window clears a forever extreme, as in Siddhi
  sql: |
    CREATE STREAM Depths (cm int);
    INSERT INTO Out SELECT max(cm) AS high, maxForever(cm) AS record FROM Depths WINDOW TUMBLING_LENGTH(1);
  steps:
    - {send: {Depths: [9]}, expect: {Out: [[9, 9]]}}
    - {send: {Depths: [4]}, expect: {Out: [[4, 4]]}}

- name: a group whose rows have all expired stores nothing
  sql: |
    CREATE STREAM Visits (page string, user string, ms double);
    INSERT INTO Out
    SELECT page, distinctCount(user) AS users, frequency(user) AS visits, firstval(user) AS earliest,
           lastval(user) AS latest, math:percentile(ms, 50) AS median, stdDev(ms) AS spread
    FROM Visits WINDOW SLIDING_TIME(1 sec) GROUP BY page;
  steps:
    - {at: 0, send: {Visits: [home, ann, 2.0]}, expect: {Out: [[home, 1, 1, ann, ann, 2.0, 0.0]]}}
    - {at: 500, send: {Visits: [home, bob, 6.0]}, expect: {Out: [[home, 2, 1, ann, bob, 4.0, 2.0]]}}
    - {at: 1000, send: {Visits: [home, bob, 8.0]}, expect: {Out: [[home, 1, 2, bob, bob, 7.0, 1.0]]}}
    - {at: 2000, stored: 0}

- name: and and or skip nulls
  sql: |
    CREATE STREAM Checks (ok bool);
    INSERT INTO Out SELECT and(ok) AS always, or(ok) AS ever FROM Checks WINDOW SLIDING_LENGTH(2);
  steps:
    - {send: {Checks: [false]}, expect: {Out: [[false, false]]}}
    - {send: {Checks: [true]}, expect: {Out: [[false, true]]}}
    - {send: {Checks: [null]}, expect: {Out: [[true, true]]}}
    - {send: {Checks: [null]}, expect: {Out: [[null, null]]}}

- name: gathered text keeps the order of arrival and of keys
  sql: |
    CREATE STREAM Parts (name string, body string);
    INSERT INTO Out
    SELECT str:groupConcat(name) AS names, str:groupConcat(name, '-', true) AS once, json:group(body, 'all') AS bodies
    FROM Parts WINDOW batch();
  steps:
    - send: {Parts: [[b, '{"z": 1, "a": 2}'], [a, '{}'], [b, '{"z": 1, "a": 2}']]}
      expect: {Out: [['b,a,b', 'b-a', '{"all":[{"z":1,"a":2},{},{"z":1,"a":2}]}']]}

- name: a key or member stays for as long as any row that has it
  sql: |
    CREATE STREAM Prices (item string, price int);
    INSERT INTO Out
    SELECT map:collect(item, price) AS latest, unionSet(createSet(item)) AS items,
           list:merge(list:create(price, 0), true) AS seen
    FROM Prices WINDOW SLIDING_LENGTH(2);
  steps:
    - {send: {Prices: [tea, 1]}, expect: {Out: [[{tea: 1}, [tea], [1, 0]]]}}
    - {send: {Prices: [tea, 2]}, expect: {Out: [[{tea: 2}, [tea], [1, 0, 2]]]}}
    - {send: {Prices: [jam, 3]}, expect: {Out: [[{tea: 2, jam: 3}, [tea, jam], [2, 0, 3]]]}}

- name: a result that was output is not changed by later rows
  sql: |
    CREATE STREAM Numbers (n int);
    INSERT INTO Lists SELECT list:collect(n) AS seen FROM Numbers;
    INSERT INTO Out SELECT seen FROM Lists WINDOW TUMBLING_LENGTH(2);
  steps:
    - {send: {Numbers: [1]}}
    - {send: {Numbers: [2]}, expect: {Out: [[[1]], [[1, 2]]]}}
