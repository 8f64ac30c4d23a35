@App:description('Each bid with a value from a small table')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);
CREATE SOURCE Labels WITH (type = 'kafka', key = 'id')
    (id long, label string);

CREATE VIEW Q13 AS
SELECT b.auction, b.bidder, b.price, b.dateTime, l.label
FROM Bids b JOIN Labels l ON l.id = b.auction % 10000;
