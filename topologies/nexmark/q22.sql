@App:description('Takes the folders out of the address of each bid')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q22
SELECT auction, bidder, price, channel,
       str:split(url, '/', 3) AS folder1, str:split(url, '/', 4) AS folder2, str:split(url, '/', 5) AS folder3
FROM Bids;
