-- Every row depends on all the payments before it, so one that is lost, repeated or out of order shows for good.
CREATE STREAM Payments (id long, payer string, payee string, amount long);
CREATE SINK Debits (id long, payer string, payee string, spent long, lastThree long);

-- The purge makes tombstones, which a stale copy of the state would miss.
@purge(enable = 'true', interval = '10 min', idle.period = '30 min')
PARTITION WITH (payer OF Payments)
BEGIN
    INSERT INTO #Running SELECT id, payer, payee, amount, sum(amount) AS spent FROM Payments[amount > 0];
    INSERT INTO Debits SELECT id, payer, payee, spent, sum(amount) AS lastThree FROM #Running WINDOW sliding_length(3);
END;

-- Another key, so a second shuffle.
INSERT INTO Credits SELECT id, payee, count() AS payments, sum(spent) AS checksum FROM Debits GROUP BY payee;

-- Timers.
INSERT INTO Statements
SELECT payee, count() AS payments, sum(lastThree) AS checksum FROM Debits WINDOW tumbling_time(1 min) GROUP BY payee;

-- A view behind a shuffle of its own.
CREATE VIEW Receipts WITH (type = 'kafka') AS
SELECT payee, count(*) AS payments, sum(amount) AS total, count(DISTINCT payer) AS payers
FROM Payments WHERE amount > 0 GROUP BY payee;
