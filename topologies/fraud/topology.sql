@App:name('fraud')
@App:description('Spots a stolen card being tried out, and large payments that nobody confirms')

CREATE STREAM Payments (paymentID string, card string, amount double);
CREATE STREAM Confirmations (paymentID string);

-- A thief tries a card on a trifle before spending with it.
@info(name = 'probe-then-spend')
INSERT INTO Probes
SELECT probe.card, probe.paymentID AS probeID, spend.paymentID AS spendID, spend.amount
FROM EVERY probe = Payments[amount < 2.0]
    -> spend = Payments[card == probe.card AND amount >= 500.0]
    WITHIN 10 min;

-- This alert comes from the clock: no event has to arrive for it.
@info(name = 'unconfirmed')
INSERT INTO Unconfirmed
SELECT large.paymentID, large.amount
FROM EVERY large = Payments[amount >= 500.0]
    -> NOT Confirmations[paymentID == large.paymentID] FOR 5 min;
