@App:description('Several fields worked out for the bids in a range of prices')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q14 AS
SELECT auction, bidder, price * 0.908 AS euros, dateTime, extra,
       CASE WHEN extract(HOUR FROM dateTime) BETWEEN 8 AND 18 THEN 'day'
            WHEN extract(HOUR FROM dateTime) IN (7, 19) THEN 'twilight' ELSE 'night' END AS light,
       char_length(extra) - char_length(replace(extra, 'c', '')) AS letterCs
FROM Bids
WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000;
