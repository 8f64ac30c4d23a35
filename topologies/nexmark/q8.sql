@App:description('Finds the people who register and open an auction in the same ten seconds')
@App:playback

CREATE SOURCE People WITH (type = 'kafka', key = 'id')
    (id long, name string, email string, card string, city string, state string, dateTime long, extra string);
CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime long, expires long,
     seller long, category long, extra string);

INSERT INTO Activity SELECT id, name, false AS sells, dateTime FROM People;
INSERT INTO Activity SELECT seller AS id, '' AS name, true AS sells, dateTime FROM Auctions;

INSERT INTO Active
SELECT id, str:groupConcat(name, '') AS name, or(sells) AS sold, dateTime - dateTime % 10000 AS periodStart
FROM Activity WINDOW tumbling_time(10 sec)
GROUP BY id;

INSERT INTO Q8 SELECT id, name, periodStart FROM Active[sold AND name != ''];
