@App:name('sql-lookup')
@App:description('Prices each parcel from the tariffs in a SQL database')

CREATE STREAM TariffChanges (zone string, carrier string, maxGrams int, cents int);
CREATE STREAM Withdrawals (zone string, carrier string);
CREATE STREAM Parcels (parcelID string, zone string, grams int);

-- Without DB_URL the database is in this process's memory, which is only good for trying it out.
CREATE STORE Tariffs WITH (type='sql', url='${DB_URL:-sqlite://}', table='tariffs')
    (zone string, carrier string, maxGrams int, cents int);
CREATE UNIQUE INDEX offer ON TABLE Tariffs (zone, carrier);

@info(name = 'keep-tariffs')
INSERT INTO Tariffs SELECT * FROM TariffChanges;

@info(name = 'withdraw-tariffs')
DELETE Tariffs ON Tariffs.zone == zone AND Tariffs.carrier == carrier
SELECT zone, carrier FROM Withdrawals;

-- The database tests both conditions, and the aggregates cover this parcel's result set alone.
@info(name = 'quote')
INSERT INTO Quotes
SELECT p.parcelID, count() AS offers, min(t.cents) AS cheapestCents, str:groupConcat(t.carrier) AS carriers
FROM Parcels AS p JOIN Tariffs AS t ON t.zone == p.zone AND t.maxGrams >= p.grams;
