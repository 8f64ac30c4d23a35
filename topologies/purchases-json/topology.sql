@App:name('purchases-json')
@App:description('Prices each line of a nested purchase and puts the lines back together')

-- A string field takes a nested JSON value as its text.
CREATE STREAM Purchases (purchaseID string, cart string);

@info(name = 'scatter')
INSERT INTO Lines
SELECT purchaseID,
       jsonElement AS line,
       json:getInt(jsonElement, '$.count') AS units,
       json:getDouble(jsonElement, '$.each') AS unitPrice
FROM Purchases#json:tokenize(cart, '$.lines');

-- Ten or more of a product cost a quarter less.
@info(name = 'price')
INSERT INTO Priced
SELECT purchaseID, line, units * unitPrice * ifThenElse(units >= 10, 0.75, 1.0) AS due
FROM Lines;

@info(name = 'gather')
INSERT INTO Invoices
SELECT purchaseID,
       json:group(json:toString(json:setElement(line, '$', due, 'due'))) AS lines,
       sum(due) AS total
FROM Priced WINDOW batch();
