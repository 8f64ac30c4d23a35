@App:description('The number of bids in each session of a bidder')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction', time = 'dateTime', lateness = '0')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q11 AS
SELECT bidder, count(*) AS bids, window_start AS startedAt, window_end AS endedAt
FROM SESSION(Bids, dateTime, INTERVAL '10' SECOND, bidder)
GROUP BY bidder, window_start, window_end
EMIT FINAL;
