sql: |
  @App:playback
  CREATE STREAM Pay (who string, cents long, rate double);
  CREATE STREAM Owner (who string, team string);
  INSERT INTO Totals SELECT who, sum(cents) AS n FROM Pay GROUP BY who;
  from Pay#window.length(2) select who, count() as n group by who insert into Totals;
  INSERT INTO Kept SELECT who, sum(cents) AS cents FROM Pay WINDOW time(10 sec) WHERE who != 'x' GROUP BY who;
  INSERT INTO Rates SELECT who, sum(rate) AS total, avg(rate) AS mean FROM Pay WINDOW time(10 sec) GROUP BY who;
  INSERT INTO Teams SELECT o.team, sum(p.cents) AS cents, count() AS n
  FROM Pay WINDOW time(10 sec) AS p JOIN Owner WINDOW time(1 min) AS o ON p.who == o.who GROUP BY o.team;
before:
  - [0, Owner, {who: a, team: red}]
  - [100, Owner, {who: b, team: blue}]
  - [1000, Pay, {who: a, cents: 1, rate: 0.5}]
  - [2000, Pay, {who: b, cents: 20, rate: 1.25}]
  - [3000, Pay, {who: a, cents: 300, rate: 2.5}]
after:
  - [4000, Pay, {who: a, cents: 4000, rate: 0.25}]
  - [5000, Pay, {who: x, cents: 7, rate: 1.0}]
  - [11500, Pay, {who: b, cents: 50000, rate: 8.0}]
  - [13500, Pay, {who: a, cents: 600000, rate: 16.0}]
  - [60000, Pay, {who: b, cents: 5, rate: 1.0}]
