@App:name('purchases-text')
@App:description('Turns the product list of a purchase into a pick list for its depot')

CREATE STREAM Purchases (purchaseID string, depot string, products string);

-- Scatter: a row for each distinct product. The rows of one purchase travel as one chunk.
@info(name = 'scatter')
INSERT INTO Products
SELECT purchaseID, depot, token AS product
FROM Purchases#str:tokenize(products, ' *; *', true);

-- Vouchers are sent by mail, so nobody picks them.
@info(name = 'label')
INSERT INTO Picks
SELECT purchaseID, str:concat(depot, '/', str:upper(product)) AS bin
FROM Products[product != 'voucher'];

-- Gather: `batch()` holds exactly one chunk, so the list goes out at once.
@info(name = 'gather')
INSERT INTO PickLists
SELECT purchaseID, str:groupConcat(bin, ' ') AS bins, count() AS stops
FROM Picks WINDOW batch();
