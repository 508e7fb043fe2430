-- The final result of each Nexmark script, in DuckDB's SQL. A line with a script's name starts its query.

-- q1
SELECT auction, bidder, 0.908 * price AS euros, ts, extra FROM bid

-- q2
SELECT auction, price FROM bid WHERE mod(auction, 123) = 0

-- q3
SELECT name, city, state, auction.id FROM person JOIN auction ON seller = person.id WHERE category = 10 AND state IN ('CA', 'ID', 'OR')

-- q4
WITH closed AS (
  SELECT id, category, max(price) AS winning_price
  FROM auction JOIN bid ON bid.auction = id AND auction.ts <= bid.ts AND bid.ts <= expires
  GROUP BY id, category)
SELECT category, avg(winning_price) FROM closed GROUP BY category

-- q5
WITH steps AS (SELECT auction, epoch_ms(ts) // 2000 AS step, count(*) AS bids FROM bid GROUP BY auction, step),
  hops AS (SELECT auction, step - back AS hop, sum(bids) AS bids FROM steps CROSS JOIN range(5) AS earlier(back) GROUP BY auction, hop),
  hottest AS (SELECT hop, max(bids) AS bids FROM hops GROUP BY hop)
SELECT auction, bids FROM hops NATURAL JOIN hottest

-- q7
WITH highest AS (SELECT (epoch_ms(ts) // 10000 + 1) * 10000 AS closed, max(price) AS best FROM bid GROUP BY closed)
SELECT auction, bidder, price, ts, extra FROM bid JOIN highest ON price = best AND closed - epoch_ms(ts) BETWEEN 0 AND 10000

-- q8
WITH newcomers AS (SELECT id, name, epoch_ms(ts) // 10000 AS period FROM person GROUP BY ALL),
  sellers AS (SELECT seller AS id, epoch_ms(ts) // 10000 AS period FROM auction GROUP BY ALL)
SELECT id, name, period FROM newcomers NATURAL JOIN sellers

-- q11
WITH gaps AS (SELECT bidder, ts, lag(ts) OVER (PARTITION BY bidder ORDER BY ts) AS previous FROM bid),
  numbered AS (SELECT bidder, ts, count_if(previous IS NULL OR ts > previous + INTERVAL 10 SECOND) OVER (PARTITION BY bidder ORDER BY ts) AS visit FROM gaps)
SELECT bidder, count(*), min(ts), max(ts) + INTERVAL 10 SECOND FROM numbered GROUP BY bidder, visit

-- q15
SELECT bid_day, count(*), count(*) FILTER (low), count(*) FILTER (mid), count(*) FILTER (high),
  count(DISTINCT bidder), count(DISTINCT bidder) FILTER (low), count(DISTINCT bidder) FILTER (mid), count(DISTINCT bidder) FILTER (high),
  count(DISTINCT auction), count(DISTINCT auction) FILTER (low), count(DISTINCT auction) FILTER (mid), count(DISTINCT auction) FILTER (high)
FROM banded GROUP BY bid_day

-- q17
SELECT auction, bid_day, count(*), count(*) FILTER (low), count(*) FILTER (mid), count(*) FILTER (high), min(price), max(price), avg(price), sum(price)
FROM banded GROUP BY auction, bid_day

-- q18
FROM bid QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) = 1

-- q19
SELECT bid.*, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid QUALIFY place <= 10
