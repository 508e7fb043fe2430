CREATE TABLE transfers (
  id BIGINT,
  from_account INT,
  to_account INT,
  amount BIGINT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/transfers.csv',
  'format' = 'csv'
);

CREATE VIEW credits AS
SELECT to_account AS account, SUM(amount) AS credited FROM transfers GROUP BY to_account;

CREATE VIEW debits AS
SELECT from_account AS account, SUM(amount) AS debited FROM transfers GROUP BY from_account;

CREATE VIEW balance AS
SELECT c.account, c.credited - d.debited AS balance
FROM credits c JOIN debits d ON c.account = d.account;

CREATE VIEW total AS
SELECT SUM(balance) AS total FROM balance;

SELECT total FROM total;
