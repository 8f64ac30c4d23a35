# By the stop, 0.1.0's totals over windows have drifted: a spike has left, a pair was taken out that was never made,
# and padding has outlived its match. The running totals, whose rows are gone, have met no null and no spike.
sql: |
  @App:playback
  CREATE STREAM Pay (who string, cents int, rate double, note string);
  CREATE STREAM Owner (who string, team string);
  CREATE STREAM Fee (who string, fee int);
  CREATE TABLE Fees WITH (primary.key='who') (who string, fee int);
  CREATE WINDOW Recent (who string, cents int, rate double, note string) time(10 sec);
  UPDATE OR INSERT INTO Fees ON Fees.who == who FROM Fee;
  INSERT INTO Recent FROM Pay;
  INSERT INTO Running SELECT who, count(who) AS n, sum(cents * 0.5) AS half, avg(cents) AS mean,
    math:round(stdDev(cents) * 1000) AS spread, distinctCount(note) AS notes, list:collect(cents, true) AS kinds
  FROM Pay GROUP BY who;
  INSERT INTO Short SELECT count(note) AS notes, sum(rate) AS total, str:groupConcat(who) AS names
  FROM Pay WINDOW length(3);
  INSERT INTO Sliding SELECT who, count(note) AS notes, avg(rate) AS mean, stdDev(rate) AS spread,
    maxForever(cents) AS record
  FROM Pay WINDOW time(10 sec) GROUP BY who;
  INSERT INTO Latest SELECT firstval(cents) AS oldest, map:collect(who, cents) AS each, min(eventTimestamp()) AS since
  FROM Pay WINDOW unique:time(who, 10 sec);
  INSERT INTO Batches SELECT who, count(cents) AS n, sum(cents * 0.25) AS part FROM Pay WINDOW timeBatch(10 sec) GROUP BY who;
  INSERT INTO Shared SELECT count() AS n, sum(rate) AS total, list:collect(cents) AS each FROM Recent;
  INSERT INTO Priced SELECT count() AS n, sum(f.fee) AS fees
  FROM Pay WINDOW time(10 sec) AS p JOIN Fees AS f ON p.who == f.who;
  INSERT INTO Teams SELECT count() AS n, count(o.team) AS owned
  FROM Pay WINDOW time(10 sec) AS p LEFT OUTER JOIN Owner WINDOW time(1 min) AS o ON p.who == o.who;
  INSERT INTO Unmatched SELECT count() AS n
  FROM Pay WINDOW time(10 sec) AS p JOIN Owner WINDOW time(1 min) AS o ON p.note == o.team;
  PARTITION WITH (who OF Recent) BEGIN
    INSERT INTO Each SELECT who, sum(rate) AS total FROM Recent;
  END;
before:
  - [0, Pay, {who: a, cents: 900, rate: 1.0e+30, note: x}]
  - [5000, Fee, {who: a, fee: 3}]
  - [6000, Pay, {who: a, cents: 1, rate: 0.1, note: null}]
  - [7000, Pay, {who: b, cents: 20, rate: 0.2, note: red}]
  - [8000, Owner, {who: a, team: blue}]
  - [11000, Pay, {who: a, cents: 1, rate: 2.5, note: y}]
  - [12000, Pay, {who: c, cents: 300, rate: 0.3, note: null}]
after:
  - [13000, Pay, {who: a, cents: 4000, rate: 0.25, note: x}]
  - [14000, Owner, {who: b, team: red}]
  - [15000, Fee, {who: a, fee: 50}]
  - [15500, Pay, {who: c, cents: 8, rate: 0.5, note: x}]
  - [16500, Pay, {who: b, cents: 7, rate: 1.0, note: null}]
  - [21500, Pay, {who: a, cents: 1, rate: 8.0, note: red}]
  - [25000, Pay, {who: c, cents: 6, rate: 16.0, note: z}]
  - [90000, Pay, {who: a, cents: 5, rate: 1.0, note: blue}]
