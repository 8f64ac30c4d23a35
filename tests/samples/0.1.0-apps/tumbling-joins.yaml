# 0.1.0 has given out rows of the shorter and the streaming window, and has yet to close the longer period.
sql: |
  @App:playback
  CREATE STREAM Pay (who string, cents int);
  CREATE STREAM Owner (who string, team string);
  CREATE WINDOW Pays (who string, cents int) timeBatch(5 sec);
  CREATE WINDOW Owners (who string, team string) timeBatch(5 sec);
  INSERT INTO Pays FROM Pay;
  INSERT INTO Owners FROM Owner;
  INSERT INTO Shorter SELECT p.cents, o.team
  FROM Pay WINDOW timeBatch(5 sec) AS p JOIN Owner WINDOW timeBatch(20 sec) AS o ON p.who == o.who;
  INSERT INTO Streaming SELECT p.cents, o.team
  FROM Pay WINDOW timeBatch(20 sec, true) AS p JOIN Owner WINDOW timeBatch(20 sec) AS o ON p.who == o.who;
  INSERT EXPIRED EVENTS INTO Gone SELECT p.cents, o.team FROM Pays AS p FULL OUTER JOIN Owners AS o ON p.who == o.team;
before:
  - [1000, Pay, {who: a, cents: 1}]
  - [2000, Owner, {who: y, team: a}]
  - [3000, Owner, {who: z, team: blue}]
  - [6000, Pay, {who: b, cents: 20}]
after:
  - [13000, Pay, {who: a, cents: 300}]
  - [14000, Owner, {who: a, team: red}]
  - [16000, Owner, {who: b, team: blue}]
  - [21000, Pay, {who: a, cents: 4000}]
  - [90000, Owner, {who: a, team: red}]
