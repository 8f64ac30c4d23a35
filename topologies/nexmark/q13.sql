@App:description('Adds a value from a small table to each bid')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

CREATE TABLE Labels WITH (type = 'kafka', primary.key = 'id', replicated = 'true', preload = 'true')
    (id long, label string);

INSERT INTO Q13
SELECT b.auction, b.bidder, b.price, b.dateTime, l.label
FROM Bids AS b JOIN Labels AS l ON l.id == b.auction % 10000;
