@App:description('Adds its auction to each bid in category 10')

CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime long, expires long,
     seller long, category long, extra string);
CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q20
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.dateTime, b.extra,
       a.itemName, a.description, a.initialBid, a.reserve, a.dateTime AS openedAt, a.expires, a.seller, a.category,
       a.extra AS auctionExtra
FROM Bids WINDOW sliding_time(1 day) AS b
    JOIN Auctions[category == 10] WINDOW sliding_time(1 day) AS a
    ON b.auction == a.id;
