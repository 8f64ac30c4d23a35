CREATE SOURCE Purchases WITH (type = 'kafka', key = 'purchaseID') (purchaseID string, cart string);
CREATE SINK Invoices WITH (type = 'kafka', topic = '${RESULTS:-Invoices}', key = '{{purchaseID}}')
    (purchaseID string, products string, total long);

INSERT INTO Lines
SELECT purchaseID,
       json:getString(jsonElement, '$.product') AS product,
       json:getInt(jsonElement, '$.units') AS units,
       json:getInt(jsonElement, '$.cents') AS cents
FROM Purchases#json:tokenize(cart, '$.lines');

-- Ten or more of a product cost a quarter less.
INSERT INTO Priced
SELECT purchaseID, product, units * cents * ifThenElse(units >= 10, 3, 4) / 4 AS due FROM Lines;

INSERT INTO Invoices
SELECT purchaseID, str:groupConcat(product, ',') AS products, sum(due) AS total FROM Priced WINDOW batch();
