@App:description('Who sells in category 10 from Oregon, Idaho or California')

CREATE SOURCE People WITH (type = 'kafka', key = 'id')
    (id long, name string, email string, card string, city string, state string, dateTime timestamp, extra string);
CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime timestamp, expires timestamp,
     seller long, category long, extra string);

CREATE VIEW Q3 AS
SELECT p.name, p.city, p.state, a.id
FROM Auctions a JOIN People p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');
