@App:description('Keeps the last bid of each bidder on each auction')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

@PrimaryKey('auction', 'bidder')
CREATE TABLE LastBids (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

UPDATE OR INSERT INTO LastBids ON LastBids.auction == auction AND LastBids.bidder == bidder SELECT * FROM Bids;

-- The table's changes: each row replaces the one before it for the same auction and bidder.
INSERT INTO Q18
SELECT l.auction, l.bidder, l.price, l.channel, l.url, l.dateTime, l.extra
FROM Bids AS b JOIN LastBids AS l ON l.auction == b.auction AND l.bidder == b.bidder;
