- name: buckets follow the UTC calendar, and a late row joins its own
  sql: |
    CREATE STREAM Readings (meter string, kwh int, note string, takenAt string);
    CREATE STREAM Ask (meter string, per string);
    CREATE AGGREGATION Usage
    SELECT meter, sum(kwh) AS used, max(kwh) - min(kwh) AS spread, note FROM Readings[kwh > 0]
    GROUP BY meter AGGREGATE BY takenAt EVERY day ... year;
    INSERT INTO Out SELECT time:dateFormat(u.AGG_TIMESTAMP, 'MM-dd') AS start, u.used, u.spread, u.note
    FROM Ask AS a JOIN Usage AS u ON u.meter == a.meter WITHIN '2032-**-** **:**:**' PER a.per;
  steps:
    - send:
        Readings:
          - [m1, 5, newest, '2032-03-01 00:30:00']
          - [m1, 2, offset, '2032-03-01 00:30:00 +01:00']
          - [m1, 1, late, '2032-02-01 00:00:00']
          - [m1, 9, old year, '2031-12-31 23:59:59']
          - [m1, -7, filtered, '2032-02-01 00:00:00']
          - [m2, 4, other, '2032-02-02 00:00:00']
    - {send: {Ask: [m1, days]}, expect: {Out: [[02-01, 1, 0, late], [02-29, 2, 0, offset], [03-01, 5, 0, newest]]}}
    - {send: {Ask: [m1, MONTHS]}, expect: {Out: [[02-01, 3, 1, offset], [03-01, 5, 0, newest]]}}
    - {send: {Ask: [m1, year]}, expect: {Out: [[01-01, 8, 4, newest]]}}
    - {send: {Ask: [m1, seconds]}, rejected: 1}
    - {send: {Readings: [m1, 1, no date, '2032-02-30 00:00:00']}, rejected: 1}
    - {send: {Ask: [m1, year]}, expect: {Out: [[01-01, 8, 4, newest]]}}

- name: within takes the buckets that start from its start and before its end
  sql: |
    CREATE STREAM Hits (page string, user string);
    CREATE STREAM Ask (since long, until long);
    CREATE AGGREGATION Traffic
    SELECT page, count() AS hits, distinctCount(user) AS users FROM Hits GROUP BY page AGGREGATE EVERY sec, min;
    INSERT INTO Out SELECT t.AGG_TIMESTAMP AS start, t.page, t.hits, t.users
    FROM Ask AS a JOIN Traffic AS t WITHIN a.since, a.until PER 'seconds';
  steps:
    - {at: 999, send: {Hits: [a, ann]}}
    - {at: 1000, send: {Hits: [[b, ann], [a, ann], [b, ann]]}}
    - {at: 2000, send: {Hits: [a, bob]}}
    - {send: {Ask: [1, 2000]}, expect: {Out: [[1000, b, 2, 1], [1000, a, 1, 1]]}}
    - {send: {Ask: [2000, 2001]}, expect: {Out: [[2000, a, 1, 1]]}}
    - {send: {Ask: [5, 5]}, rejected: 1}

- name: a group is found whichever numeric type names it
  sql: |
    CREATE STREAM Sales (shop int, total int);
    CREATE STREAM Ask (shop double);
    CREATE AGGREGATION Takings SELECT shop, avg(total) AS mean FROM Sales GROUP BY shop AGGREGATE EVERY hour;
    INSERT INTO Out SELECT t.mean FROM Ask AS a JOIN Takings AS t ON t.shop == a.shop WITHIN 0L, 1L PER 'hours';
  steps:
    - {send: {Sales: [[1, 2], [1, 5], [2, 9]]}}
    - {send: {Ask: [1.0]}, expect: {Out: [[3.5]]}}

- name: buckets stay unless the program says otherwise
  sql: |
    CREATE STREAM Hits (page string);
    CREATE STREAM Ask (per string);
    CREATE AGGREGATION Traffic SELECT count() AS hits FROM Hits AGGREGATE EVERY sec, min;
    INSERT INTO Out SELECT t.hits FROM Ask AS a JOIN Traffic AS t WITHIN 0L, 9000000L PER a.per;
  steps:
    - {at: 600000, send: {Hits: [[a], [b]]}}
    - {at: 90000000, send: {Ask: [sec]}, expect: {Out: [[2]]}}
    - {send: {Ask: [min]}, expect: {Out: [[2]]}}

- name: retention counts from a bucket's end or its first row's arrival, and then nothing is left
  sql: |
    CREATE STREAM Hits (page string, at long);
    CREATE STREAM Ask (per string);
    CREATE AGGREGATION Traffic WITH (purge.enable='true')
    SELECT page, count() AS hits FROM Hits GROUP BY page AGGREGATE BY at EVERY sec, min;
    INSERT INTO Out SELECT t.AGG_TIMESTAMP AS start, t.hits
    FROM Ask AS a JOIN Traffic AS t WITHIN 0L, 9000000L PER a.per;
  steps:
    - {at: 600000, send: {Hits: [[a, 1000], [a, 659000]]}}
    - {at: 719999, send: {Ask: [sec]}, expect: {Out: [[1000, 1], [659000, 1]]}}
    - {at: 720000, send: {Ask: [sec]}, expect: {Out: [[659000, 1]]}}
    - {at: 780000, send: {Ask: [sec]}}
    - {send: {Ask: [min]}, expect: {Out: [[0, 1], [600000, 1]]}}
    - {at: 87060000, stored: 0}
