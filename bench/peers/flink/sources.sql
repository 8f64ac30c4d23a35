CREATE TABLE People (
    id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, extra STRING,
    `dateTime` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR `dateTime` AS `dateTime`
) WITH ('topic' = '${prefix}People', ${connector});

CREATE TABLE Auctions (
    id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, expires BIGINT,
    seller BIGINT, category BIGINT, extra STRING,
    `dateTime` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR `dateTime` AS `dateTime`
) WITH ('topic' = '${prefix}Auctions', ${connector});

CREATE TABLE Bids (
    auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, extra STRING,
    `dateTime` TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR `dateTime` AS `dateTime`
) WITH ('topic' = '${prefix}Bids', ${connector});

CREATE TABLE Labels (id BIGINT, label STRING) WITH ('topic' = '${prefix}Labels', ${connector})
