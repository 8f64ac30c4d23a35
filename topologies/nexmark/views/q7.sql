@App:description('The highest bid of every ten seconds')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction', time = 'dateTime', lateness = '0')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q7 AS
SELECT auction, bidder, price, dateTime, extra
FROM (
    SELECT *, row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, dateTime) AS place
    FROM TUMBLE(Bids, dateTime, INTERVAL '10' SECOND)
) AS ranked
WHERE place = 1
EMIT FINAL;
