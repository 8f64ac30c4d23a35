-- Every kind of state, both kept apart by key and in one task. Time moves only with the events.
@App:playback

CREATE SOURCE Orders WITH (type='kafka', lateness='2 sec') (id long, customer string, item string, cents int);
CREATE STREAM Payments (id long, customer string);
CREATE STREAM Visits (customer string, page string);
CREATE STREAM Profiles (customer string, tier string);
CREATE STREAM Prices (item string, shelf string);
CREATE STREAM Views (item string, span int);
CREATE STREAM Asks (item string);
CREATE STREAM Alarms (place string, level int);

@info(name='recent')
INSERT INTO Recent SELECT customer, sum(cents) AS cents, max(cents) AS largest
FROM Orders WINDOW time(30 sec) GROUP BY customer;

@info(name='per-item')
INSERT INTO PerItem SELECT item, count() AS orders FROM Orders WINDOW timeBatch(20 sec) GROUP BY item;

@info(name='spent') @ttl('20 sec')
INSERT INTO Spent SELECT customer, sum(cents) AS cents FROM Orders GROUP BY customer;

@info(name='last-three')
INSERT INTO LastThree SELECT 'all' AS scope, sum(cents) AS cents FROM Spent WINDOW length(3);

@info(name='browsed')
INSERT INTO Browsed SELECT o.customer, o.id, v.page
FROM Orders WINDOW time(10 sec) AS o JOIN Visits WINDOW time(10 sec) AS v ON o.customer == v.customer;

@info(name='unpaid')
INSERT INTO Unpaid SELECT o.id, o.cents FROM EVERY o = Orders -> NOT Payments[id == o.id] FOR 15 sec;

CREATE TABLE Tiers WITH (ttl='1 min') (customer string, tier string);
CREATE UNIQUE INDEX tierOf ON TABLE Tiers (customer);
@info(name='keep-tiers')
UPDATE OR INSERT INTO Tiers ON Tiers.customer == customer SELECT customer, tier FROM Profiles;
@info(name='tiered')
INSERT INTO Tiered SELECT v.customer, t.tier FROM Visits AS v JOIN Tiers AS t ON t.customer == v.customer;

CREATE TABLE Shelves WITH (replicated='true') (item string, shelf string);
CREATE UNIQUE INDEX shelfOf ON TABLE Shelves (item);
@info(name='keep-shelves')
UPDATE OR INSERT INTO Shelves ON Shelves.item == item SELECT item, shelf FROM Prices;
@info(name='picked')
INSERT INTO Picked SELECT o.id, s.shelf FROM Orders AS o JOIN Shelves AS s ON s.item == o.item;

CREATE AGGREGATION Watched SELECT item, sum(span) AS watched FROM Views GROUP BY item AGGREGATE EVERY min ... hour;
@info(name='report')
INSERT INTO Reports SELECT w.item, w.AGG_TIMESTAMP AS startMs, w.watched
FROM Asks AS a JOIN Watched AS w ON w.item == a.item WITHIN 0L, 4000000000000L PER 'minutes';

CREATE WINDOW Raised (place string, level int) length(100);
@info(name='raise')
INSERT INTO Raised SELECT place, level FROM Alarms;
CREATE TRIGGER Minute WITH (interval = 1 min);
@info(name='worst')
INSERT INTO Worst SELECT 'all' AS scope, max(r.level) AS level, count() AS alarms FROM Minute JOIN Raised AS r;

PARTITION WITH (customer OF Visits)
BEGIN
    @info(name='end-visit')
    INSERT EXPIRED EVENTS INTO Ended SELECT customer, page FROM Visits WINDOW session(12 sec);
END;
