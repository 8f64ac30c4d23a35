"""Topologies that are hard to draw."""

LONG_NAME = "flag-the-orders-of-customers-who-came-back-within-a-week"

TANGLED = """
CREATE STREAM Seeds (n int, who string);
CREATE STREAM Notes (who string);
CREATE TABLE Unused (a int);
CREATE TABLE Seen (who string);
CREATE TRIGGER Tick WITH (interval = 5 sec);
INSERT INTO Loop SELECT n, who FROM Seeds;
INSERT INTO Loop SELECT n - 1 AS n, who FROM Loop[n > 0];
INSERT INTO Seen SELECT who FROM Loop[not (Seen.who == who in Seen)];
INSERT INTO Totals SELECT who, count() AS n FROM Notes GROUP BY who;
INSERT INTO Spread SELECT n, count() AS users FROM Totals GROUP BY n;
INSERT INTO Ticks SELECT count() AS n FROM Tick;
"""
# `Totals` is read in the stage that writes it, and in another.
READ_TWICE = """
CREATE STREAM Sales (shop string, item string);
PARTITION WITH (shop OF Sales) BEGIN INSERT INTO Totals SELECT shop, item, count() AS n FROM Sales; END;
INSERT INTO Busy SELECT shop, n FROM Totals[n > 100];
INSERT INTO Loud SELECT shop FROM Busy[n > 1000];
PARTITION WITH (item OF Totals) BEGIN INSERT INTO ByItem SELECT item, count() AS n FROM Totals; END;
"""


def _department(name):
    return f"""
    CREATE STREAM {name} (customer string, shop string, amount double);
    INSERT INTO Valid{name} SELECT * FROM {name}[amount > 0];
    INSERT INTO {name}ByShop SELECT shop, sum(amount) AS total FROM Valid{name} GROUP BY shop;
    INSERT INTO Large{name} SELECT shop, total FROM {name}ByShop[total > 1000];
    INSERT INTO {name}ByCustomer SELECT customer, count() AS n FROM Valid{name} GROUP BY customer;
    INSERT INTO Frequent{name} SELECT customer FROM {name}ByCustomer[n > 9];
    """


# Each has 25 queries.
LARGE = {
    "departments": "".join(map(_department, ["Orders", "Returns", "Refunds", "Deposits", "Vouchers"])),
    "fan": "CREATE STREAM Orders (a string, b string, c string, amount double);"
    + "".join(
        f"@info(name='{LONG_NAME if n == 24 else f'total-{n}'}') INSERT INTO Totals{n} "
        f"SELECT {'abc'[n % 3]}, sum(amount) AS total FROM Orders[amount > {n}] GROUP BY {'abc'[n % 3]};\n"
        for n in range(25)
    ),
}
