@App:description('Works out several fields for the bids in a range of prices')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Large
SELECT auction, bidder, price * 0.908 AS euros, dateTime / 1 hour % 24 AS hourOfDay, dateTime, extra
FROM Bids[price * 0.908 > 1000000 AND price * 0.908 < 50000000];

INSERT INTO Q14
SELECT auction, bidder, euros, dateTime, extra,
       CASE WHEN hourOfDay BETWEEN 8 AND 18 THEN 'day' WHEN hourOfDay IN (7, 19) THEN 'twilight' ELSE 'night' END AS light,
       str:length(str:replaceAll(extra, '[^c]', '')) AS letterCs
FROM Large;
