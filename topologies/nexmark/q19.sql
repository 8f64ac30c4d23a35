@App:description('Gives each bid that enters the top ten of its auction, with its place')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

PARTITION WITH (auction OF Bids)
BEGIN
    INSERT INTO Q19
    SELECT b.auction, b.bidder, b.price, b.dateTime, 1 + sum(ifThenElse(better.price IS NULL, 0, 1)) AS place
    FROM Bids AS b UNIDIRECTIONAL
        LEFT OUTER JOIN Bids WINDOW sort(10, price, 'desc', dateTime, 'asc') AS better
        ON better.price >= b.price AND better.dateTime < b.dateTime
    HAVING place <= 10;
END;
