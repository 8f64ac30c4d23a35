@App:description('Gives the winning bid of each auction when it closes')
@App:playback

CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime long, expires long,
     seller long, category long, extra string);
CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

CREATE TRIGGER Tick WITH (interval = 1 sec);

@PrimaryKey('id')
CREATE TABLE Open (id long, seller long, category long, expires long, winner long, best long, bidAt long);

INSERT INTO Open SELECT id, seller, category, expires, -1L AS winner, 0L AS best, 0L AS bidAt FROM Auctions;

UPDATE Open SET Open.winner = bidder, Open.best = price, Open.bidAt = dateTime
ON Open.id == auction AND Open.best < price AND Open.expires >= dateTime
SELECT auction, bidder, price, dateTime FROM Bids;

-- An auction closes at the first tick after it expires.
INSERT INTO Closed
SELECT o.id, o.seller, o.category, o.winner, o.best, o.bidAt
FROM Tick AS t JOIN Open AS o ON o.expires < t.triggered_time
ORDER BY seller, id;

DELETE Open ON Open.id == id SELECT id FROM Closed;

INSERT INTO Q9 SELECT id, seller, category, winner, best, bidAt FROM Closed[best > 0];
