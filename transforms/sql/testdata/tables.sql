CREATE TABLE orders (
  order_id BIGINT,
  customer_id INT,
  product_id INT,
  quantity INT,
  amount DECIMAL(10, 2),
  currency STRING,
  status STRING,
  order_time TIMESTAMP(3),
  WATERMARK FOR order_time AS order_time - INTERVAL '10' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/orders.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE accounts (
  account_id INT,
  customer_id INT,
  branch STRING,
  balance DECIMAL(12, 2)
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/accounts.debezium.json',
  'format' = 'debezium-json'
);

CREATE TABLE cards (
  card_id INT,
  account_id INT,
  network STRING,
  credit_limit INT,
  PRIMARY KEY (card_id) NOT ENFORCED
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/cards.debezium.json',
  'format' = 'debezium-json'
);

CREATE TABLE customers (
  customer_id INT,
  name STRING,
  country STRING,
  tier STRING,
  signup_date DATE,
  referred_by INT
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/customers.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE order_lines (
  order_id BIGINT,
  customer_id INT,
  product_id INT,
  quantity INT,
  amount DECIMAL(10, 2),
  currency STRING,
  status STRING,
  order_time TIMESTAMP(3),
  gross AS amount * 1.19,
  is_return AS quantity < 0,
  order_hour AS HOUR(order_time)
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/orders.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE products (
  product_id INT,
  title STRING,
  category STRING,
  price DECIMAL(8, 2),
  in_stock BOOLEAN
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/products.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE readings (
  sensor_id STRING,
  temperature DOUBLE,
  humidity INT,
  reading_time TIMESTAMP(3),
  WATERMARK FOR reading_time AS reading_time - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/readings.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE shipments (
  shipment_id INT,
  order_id BIGINT,
  carrier STRING,
  ship_time TIMESTAMP(3),
  WATERMARK FOR ship_time AS ship_time - INTERVAL '10' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/shipments.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE carts (
  cart_id INT,
  shopper ROW<name STRING, address ROW<city STRING, zip STRING>>,
  items ARRAY<ROW<sku STRING, qty INT, price DECIMAL(8, 2)>>,
  tags ARRAY<STRING>,
  created_ms BIGINT
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/carts.json',
  'format' = 'json'
);

CREATE TABLE clicks (
  user_name STRING,
  url STRING,
  duration_ms INT,
  click_time TIMESTAMP(3),
  WATERMARK FOR click_time AS click_time - INTERVAL '15' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/clicks.csv',
  'format' = 'csv',
  'csv.null-literal' = ''
);

CREATE TABLE price_list (
  product_id INT,
  list_price DECIMAL(8, 2),
  valid_from TIMESTAMP(3),
  PRIMARY KEY (product_id) NOT ENFORCED,
  WATERMARK FOR valid_from AS valid_from - INTERVAL '1' DAY
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/price_list.debezium.json',
  'format' = 'debezium-json'
);

CREATE TABLE rates (
  currency STRING,
  rate DECIMAL(10, 4),
  update_time TIMESTAMP(3),
  WATERMARK FOR update_time AS update_time - INTERVAL '10' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/rates.csv',
  'format' = 'csv'
);

CREATE TABLE cart_events (
  cart_id INT,
  created_ms BIGINT,
  created AS TO_TIMESTAMP_LTZ(created_ms, 3),
  WATERMARK FOR created AS created - INTERVAL '10' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'data/carts.json',
  'format' = 'json'
);
