@App:description('Finds who sells in category 10 from Oregon, Idaho or California')

CREATE SOURCE People WITH (type = 'kafka', key = 'id')
    (id long, name string, email string, card string, city string, state string, dateTime long, extra string);
CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime long, expires long,
     seller long, category long, extra string);

INSERT INTO Q3
SELECT p.name, p.city, p.state, a.id
FROM Auctions[category == 10] WINDOW sliding_time(1 day) AS a
    JOIN People[state IN ('OR', 'ID', 'CA')] WINDOW sliding_time(1 day) AS p
    ON a.seller == p.id;
