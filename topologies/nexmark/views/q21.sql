@App:description('Each bid with the number of its channel, from the name or from the address')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q21 AS
SELECT auction, bidder, price, channel,
       CASE lower(channel)
           WHEN 'web' THEN '0' WHEN 'phone' THEN '1' WHEN 'tablet' THEN '2' WHEN 'kiosk' THEN '3'
           ELSE regexp_extract(url, '[?&]channel_id=([^&]*)', 1)
       END AS channelID
FROM Bids
WHERE lower(channel) IN ('web', 'phone', 'tablet', 'kiosk') OR url LIKE '%channel_id=%';
