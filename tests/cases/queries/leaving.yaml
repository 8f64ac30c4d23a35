- name: a filter after the window is asked once, when the row comes
  sql: |
    CREATE STREAM Visits (guest string); CREATE STREAM Joined (guest string); CREATE TABLE Members (guest string);
    INSERT INTO Members FROM Joined;
    INSERT INTO Out SELECT count() AS n FROM Visits WINDOW SLIDING_TIME(1 sec)[(Members.guest == guest) IN Members];
    INSERT EXPIRED EVENTS INTO Gone FROM Visits WINDOW SLIDING_TIME(1 sec)[(Members.guest == guest) IN Members];
  steps:
    - {send: {Visits: [[ann], [ann]]}}
    - {at: 10, send: {Joined: [ann]}}
    - {at: 3000, send: {Visits: [ann]}, expect: {Out: [[1]]}}
    - {at: 4000, expect: {Gone: [[ann]]}}

- name: a row takes out the timestamp that it came with
  sql: |
    CREATE STREAM Pings (id int);
    INSERT INTO Out SELECT min(eventTimestamp()) AS since FROM Pings WINDOW SLIDING_TIME(1 sec);
  steps:
    - {at: 100, send: {Pings: [1]}, expect: {Out: [[100]]}}
    - {at: 700, send: {Pings: [1]}, expect: {Out: [[100]]}}
    - {at: 1300, send: {Pings: [1]}, expect: {Out: [[700]]}}
    - {at: 9000, stored: 0}

- name: a real leaves no rounding error and a spike no trace
  sql: |
    CREATE STREAM Readings (x double);
    INSERT INTO Out SELECT sum(x) AS total, avg(x) AS mean, stdDev(x) AS spread FROM Readings WINDOW SLIDING_LENGTH(2);
  steps:
    - {send: {Readings: [[0.1], [0.7], [0.0], [0.0]]}, expect: {Out: [[0.0, 0.0, 0.0]]}}
    - {send: {Readings: [[1.0e+300], [4.5], [5.5]]}, expect: {Out: [[10.0, 5.0, 0.5]]}}

- name: a running total of reals is rounded once
  sql: |
    CREATE STREAM Moves (x double);
    INSERT INTO Out SELECT sum(x) AS total FROM Moves;
  steps:
    - {send: {Moves: [[1.0e+40], [0.25], [1.0e-30], [-1.0e+40], [-0.25]]}, expect: {Out: [[1.0e-30]]}}

- name: sort covers no more rows than it holds
  sql: |
    CREATE STREAM Bids (cents int);
    INSERT INTO Out SELECT cents, count() AS n, min(cents) AS lowest FROM Bids WINDOW sort(2, cents, 'desc');
  steps:
    - {send: {Bids: [[5], [8]]}, expect: {Out: [[8, 2, 5]]}}
    - {send: {Bids: [2]}, expect: {Out: [[2, 2, 5]]}}
    - {send: {Bids: [9]}, expect: {Out: [[9, 2, 8]]}}

- name: a row that does not fit an expression window by itself is in no aggregate
  sql: |
    CREATE STREAM Loads (kg int);
    INSERT INTO Out SELECT count() AS n, max(kg) AS heaviest FROM Loads WINDOW expression('sum(kg) < 10');
  steps:
    - {send: {Loads: [50]}, expect: {Out: [[0, null]]}}
    - {send: {Loads: [4]}, expect: {Out: [[1, 4]]}}

- name: of two equal values the one leaves whose row does
  sql: |
    CREATE STREAM Seats (who string, zone int);
    INSERT INTO Out SELECT firstval(zone) AS oldest, list:collect(zone) AS zones, list:collect(zone, true) AS kinds
    FROM Seats WINDOW unique:ever(who);
  steps:
    - {send: {Seats: [[ann, 7], [bob, 8], [cy, 7], [cy, 9]]}, expect: {Out: [[7, [7, 8, 9], [7, 8, 9]]]}}
    - {send: {Seats: [ann, 8]}, expect: {Out: [[8, [8, 9, 8], [8, 9]]]}}

- name: a key has the value of the latest row that is left
  sql: |
    CREATE STREAM Moves (who string, room string, floor int);
    INSERT INTO Out SELECT map:collect(room, floor) AS floors FROM Moves WINDOW unique:ever(who);
  steps:
    - {send: {Moves: [[ann, lab, 1], [bob, lab, 2], [bob, hall, 3]]}, expect: {Out: [[{lab: 1, hall: 3}]]}}

- name: a row that breaks an expressionBatch alone is a batch of one
  sql: |
    CREATE STREAM Loads (kg int);
    INSERT INTO Out SELECT sum(kg) AS kg, count() AS n FROM Loads WINDOW expressionBatch('sum(kg) < 10', true);
  steps:
    - {send: {Loads: [15]}, expect: {Out: [[15, 1]]}}
    - {send: {Loads: [4]}}
    - {send: {Loads: [6]}, expect: {Out: [[10, 2]]}}

- name: aggregates over frequent cover the one row that it holds for each key
  sql: |
    CREATE STREAM Hits (page string, ms int);
    INSERT INTO Out SELECT count() AS n, sum(ms) AS ms FROM Hits WINDOW frequent(2, page);
  steps:
    - {send: {Hits: [[home, 1], [home, 2], [shop, 10]]}, expect: {Out: [[2, 12]]}}

- name: having sees every running value of a record, and only the final one of a batch
  sql: |
    CREATE STREAM Tries (user string);
    INSERT INTO Running SELECT count() AS n FROM Tries WINDOW SLIDING_TIME(1 min) HAVING n == 3;
    INSERT INTO Closed SELECT count() AS n FROM Tries WINDOW TUMBLING_LENGTH(4) HAVING n == 3;
  steps:
    - {send: {Tries: [[ann], [ann], [ann], [ann]]}, expect: {Running: [[3]]}}

- name: count and distinctCount of a value skip nulls
  sql: |
    CREATE STREAM Forms (phone string);
    INSERT INTO Out SELECT count() AS forms, count(phone) AS given, distinctCount(phone) AS different
    FROM Forms WINDOW SLIDING_LENGTH(2);
  steps:
    - {send: {Forms: [[null], ["12"]]}, expect: {Out: [[2, 1, 1]]}}
    - {send: {Forms: ["12"]}, expect: {Out: [[2, 2, 1]]}}

- name: decimals are totalled exactly, and a sum has room for more digits
  sql: |
    CREATE STREAM Fees (fee decimal(3,2));
    INSERT INTO Out SELECT convert(sum(fee), 'string') AS total, avg(fee) AS mean, stdDev(fee) AS spread FROM Fees;
  steps:
    - {send: {Fees: [["9.10"], ["8.10"]]}, expect: {Out: [["17.20", 8.6, 0.5]]}}

- name: a named window's row expires only if it passed the reader's filter when it came
  sql: |
    CREATE STREAM In (k string); CREATE STREAM Add (k string); CREATE TABLE Known (k string);
    CREATE WINDOW Recent (k string) SLIDING_TIME(1 sec);
    INSERT INTO Known FROM Add; INSERT INTO Recent FROM In;
    INSERT EXPIRED EVENTS INTO Gone FROM Recent[(Known.k == k) IN Known];
  steps:
    - {send: {In: [a], Add: [a]}}
    - {at: 500, send: {In: [a]}}
    - {at: 1000}
    - {at: 1500, expect: {Gone: [[a]]}}
