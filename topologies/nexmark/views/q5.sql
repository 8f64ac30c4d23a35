@App:description('Every two seconds, the auctions with the most bids in the last ten')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction', time = 'dateTime', lateness = '0')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q5 AS
WITH counted AS (
    SELECT auction, window_start, window_end, count(*) AS bids
    FROM HOP(Bids, dateTime, INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY auction, window_start, window_end
)
SELECT c.auction, c.bids, c.window_end AS endedAt
FROM counted c JOIN (
    SELECT window_start, window_end, max(bids) AS most FROM counted GROUP BY window_start, window_end
) AS m ON m.window_start = c.window_start AND m.window_end = c.window_end AND m.most = c.bids
EMIT FINAL;
