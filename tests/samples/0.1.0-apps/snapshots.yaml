# Over a named window, 0.1.0 stored each group's latest row, and kept it after it had left.
sql: |
  @App:playback
  CREATE STREAM Pay (who string, cents int);
  CREATE WINDOW Recent (who string, cents int) time(3 sec);
  INSERT INTO Recent FROM Pay;
  INSERT INTO Shown SELECT who, cents FROM Recent OUTPUT SNAPSHOT EVERY 10 sec;
before:
  - [1000, Pay, {who: a, cents: 1}]
  - [6000, Pay, {who: b, cents: 20}]
after:
  - [8000, Pay, {who: a, cents: 300}]
  - [8500, Pay, {who: c, cents: 4000}]
  - [31000, Pay, {who: a, cents: 5}]
