@App:description('Each bid in category 10 with its auction')

CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime timestamp, expires timestamp,
     seller long, category long, extra string);
CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q20 AS
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.dateTime, b.extra,
       a.itemName, a.description, a.initialBid, a.reserve, a.dateTime AS openedAt, a.expires AS expiresAt,
       a.seller, a.category, a.extra AS auctionExtra
FROM Bids b JOIN Auctions a ON a.id = b.auction
WHERE a.category = 10;
