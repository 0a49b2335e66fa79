-- Everyday questions and their SQL, by a model that had not seen the charts' code. Each is followed by the
-- picture that answers it: its form, the measures of its first panel, its x, and any series.

-- How has daily revenue gone over the last 60 days?
SELECT toDate(placed) AS day, sum(total) AS revenue FROM shop.orders FINAL WHERE status != 'refunded' AND placed >= today() - 60 AND placed < today() GROUP BY day ORDER BY day
-- line: revenue by day

-- How many people are active each day?
SELECT toYYYYMMDD(ts) AS date_key, uniqExact(user_id) FROM shop.events WHERE ts < today() GROUP BY date_key ORDER BY date_key
-- line: distinct user id by day

-- What are the 15 busiest routes?
SELECT origin, dest, count() AS flights FROM nyc.flights GROUP BY origin, dest ORDER BY flights DESC LIMIT 15
-- bar: flights by origin and dest

-- Which airlines have the worst arrival delays?
SELECT f.carrier, a.name, count() AS flights, round(avg(f.arr_delay), 1) AS avg_arr_delay FROM nyc.flights f JOIN nyc.airlines a ON a.carrier = f.carrier GROUP BY f.carrier, a.name ORDER BY avg_arr_delay DESC
-- bar: average arr delay by carrier and name

-- Which courier is late most often?
SELECT c.code, c.name AS courier_name, count() AS parcels, countIf(s.dlvry_delay > 0) AS late_parcels, round(100 * late_parcels / parcels, 1) AS late_pct FROM shop.shipments s JOIN shop.couriers c ON c.code = s.courier GROUP BY c.code, c.name ORDER BY late_pct DESC
-- bar: late % by code and courier name

-- Who are our 15 biggest customers?
SELECT u.id, u.name, u.country, count() AS orders, sum(o.total) AS total_spent FROM shop.orders AS o FINAL JOIN shop.users AS u ON u.id = o.user_id WHERE o.status != 'refunded' GROUP BY u.id, u.name, u.country ORDER BY total_spent DESC LIMIT 15
-- bar: total spent by name and country

-- How does on-time performance change through the year at each airport?
SELECT month, origin, round(100 * countIf(dep_delay <= 15) / count(dep_delay), 1) AS on_time_pct FROM nyc.flights GROUP BY month, origin ORDER BY month, origin
-- line: on time % by month, origin

-- How many flights leave each airport each month?
SELECT formatDateTime(makeDate(year, month, 1), '%Y-%m') AS ym, countIf(origin = 'EWR') AS EWR, countIf(origin = 'JFK') AS JFK, countIf(origin = 'LGA') AS LGA FROM nyc.flights GROUP BY ym ORDER BY ym
-- line: EWR, JFK and LGA by month

-- Is mobile's share of activity changing from week to week?
SELECT toStartOfWeek(ts, 1) AS week, device, count() AS events, round(events / sum(events) OVER (PARTITION BY week), 4) AS share FROM shop.events GROUP BY week, device ORDER BY week, device
-- line: share by week, device

-- How does weekly revenue split between the sales channels?
SELECT toMonday(placed) AS week, channel, sum(total) AS revenue FROM shop.orders FINAL WHERE status != 'refunded' AND placed >= toMonday(today()) - 84 AND placed < toMonday(today()) GROUP BY week, channel ORDER BY week, channel
-- line: revenue by week, channel

-- How many of last month's visitors reached each stage of buying?
SELECT uniqExactIf(user_id, kind = 'view') AS viewed, uniqExactIf(user_id, kind = 'cart') AS added_to_cart, uniqExactIf(user_id, kind = 'checkout') AS checked_out, uniqExactIf(user_id, kind = 'purchase') AS purchased FROM shop.events WHERE toStartOfMonth(ts) = toStartOfMonth(today() - INTERVAL 1 MONTH)
-- funnel

-- Where do shoppers drop out between viewing and buying?
WITH steps AS (SELECT kind AS step, uniqExact(user_id) AS users FROM shop.events WHERE ts >= now() - INTERVAL 7 DAY AND kind IN ('view', 'cart', 'checkout', 'purchase') GROUP BY kind) SELECT step, users, round(100 * users / max(users) OVER (), 1) AS pct_of_viewers FROM steps ORDER BY indexOf(['view', 'cart', 'checkout', 'purchase'], step)
-- funnel: users by step

-- Do more distant destinations have smaller arrival delays?
SELECT dest, round(avg(distance)) AS avg_distance, round(avg(arr_delay), 1) AS avg_delay, count() AS flights FROM nyc.flights GROUP BY dest HAVING flights >= 100
-- scatter: average delay by average distance

-- Do flights that leave late make up the time before they arrive?
SELECT dep_delay, arr_delay FROM nyc.flights WHERE month = 6 AND day = 14 AND origin = 'JFK' AND arr_delay IS NOT NULL
-- scatter: arr delay by dep delay

-- Do customers come back in the weeks after their first order?
WITH firsts AS (SELECT user_id, toMonday(min(placed)) AS cohort FROM shop.orders FINAL GROUP BY user_id), activity AS (SELECT f.cohort AS cohort, dateDiff('week', f.cohort, toMonday(o.placed)) AS weeks_since, uniqExact(o.user_id) AS customers FROM shop.orders AS o FINAL JOIN firsts f ON f.user_id = o.user_id GROUP BY cohort, weeks_since) SELECT cohort, weeks_since, customers, round(100 * customers / max(customers) OVER (PARTITION BY cohort), 1) AS retention_pct FROM activity ORDER BY cohort, weeks_since
-- heatmap: retention % by weeks since, cohort

-- On which days and at which hours do people order?
SELECT toDayOfWeek(placed) AS dow, toHour(placed) AS hour, count() AS orders FROM shop.orders FINAL GROUP BY dow, hour ORDER BY dow, hour
-- heatmap: orders by hour, weekday

-- How are arrival delays distributed?
SELECT floor(arr_delay / 10) * 10 AS delay_from, delay_from + 10 AS delay_to, count() AS flights FROM nyc.flights WHERE arr_delay >= -60 AND arr_delay < 180 GROUP BY delay_from ORDER BY delay_from
-- bar: flights by delay from

-- How much do departure delays grow as the day goes on?
SELECT hour, count() AS n, avg(dep_delay), median(dep_delay) FROM nyc.flights WHERE dep_delay IS NOT NULL GROUP BY hour ORDER BY hour
-- line: average dep delay and median dep delay by hour

-- How many customers buy once, and how many buy often?
SELECT multiIf(n = 1, '1', n = 2, '2', n <= 5, '3-5', n <= 10, '6-10', '11+') AS orders_placed, count() AS customers FROM (SELECT user_id, count() AS n FROM shop.orders FINAL GROUP BY user_id) GROUP BY orders_placed ORDER BY min(n)
-- bar: customers by orders placed

-- How large are our orders, typically?
SELECT floor(total / 20) * 20 AS order_value, count(*) FROM shop.orders FINAL GROUP BY 1 ORDER BY 1
-- bar: count by order value

-- What is the plan mix of our customers in each country?
SELECT country, countIf(plan = 'free') AS free, countIf(plan = 'plus') AS plus, countIf(plan = 'business') AS business, count() AS total FROM shop.users GROUP BY country ORDER BY total DESC
-- stacked: free, plus and business by country

-- What share of purchase value comes from each category?
SELECT category, sum(amount) AS sales, round(100 * toFloat64(sales) / sum(toFloat64(sales)) OVER (), 1) AS share_pct FROM shop.events WHERE kind = 'purchase' GROUP BY category ORDER BY sales DESC
-- bar: sales by category

-- Which airlines dominate each airport?
SELECT f.origin, a.name AS airline, count() AS flights FROM nyc.flights f JOIN nyc.airlines a USING (carrier) GROUP BY f.origin, airline ORDER BY f.origin, flights DESC
-- stacked: flights by airline, origin

-- In which months does each big airline run late?
SELECT carrier, month, round(avg(arr_delay), 1) AS avg_delay FROM nyc.flights WHERE carrier IN (SELECT carrier FROM nyc.flights GROUP BY carrier ORDER BY count() DESC LIMIT 10) GROUP BY carrier, month ORDER BY carrier, month
-- heatmap: average delay by month, carrier

-- What is the trend in orders once the weekend dips are smoothed out?
WITH daily AS (SELECT toDate(placed) AS d, count() AS orders FROM shop.orders FINAL WHERE placed >= today() - 84 AND placed < today() GROUP BY d) SELECT d, orders, round(avg(orders) OVER (ORDER BY d ROWS BETWEEN 6 PRECEDING AND CURRENT ROW), 1) AS ma_7d FROM daily ORDER BY d
-- line: orders and ma 7d by day

-- How is revenue adding up over the last 60 days?
SELECT day, revenue, sum(revenue) OVER (ORDER BY day) AS running_total FROM (SELECT toDate(placed) AS day, sum(total) AS revenue FROM shop.orders FINAL WHERE status != 'refunded' AND placed >= today() - 60 GROUP BY day) ORDER BY day
-- line: running total by day

-- On which days were the most flights cancelled?
SELECT year, month, day, countIf(dep_time IS NULL) AS cancelled FROM nyc.flights GROUP BY year, month, day ORDER BY year, month, day
-- line: cancelled by day

-- What was the range of temperatures at JFK week by week?
SELECT toMonday(time_hour) AS week, min(temp) AS low, round(avg(temp), 1) AS mean, max(temp) AS high FROM nyc.weather WHERE origin = 'JFK' GROUP BY week ORDER BY week
-- line: low, mean and high by week

-- How much in membership fees is still unpaid?
SELECT sum(fee) FROM shop.billing WHERE NOT paid
-- number

-- What were revenue, orders and average order value over the last 30 days?
SELECT sum(total) AS revenue, count() AS orders, round(avg(total), 2) AS aov, uniqExact(user_id) AS buyers FROM shop.orders FINAL WHERE status != 'refunded' AND placed >= now() - INTERVAL 30 DAY
-- number

-- Have page load times changed over the last month?
SELECT toDate(ts) AS day, count() AS views, quantile(0.5)(latency_ms) AS p50, quantile(0.9)(latency_ms) AS p90, quantile(0.99)(latency_ms) AS p99 FROM shop.pageviews WHERE ts >= today() - 30 GROUP BY day ORDER BY day
-- line: p50, p90 and p99 by day

-- Is the refund rate rising as orders grow?
SELECT toMonday(placed) AS week, count() AS orders, countIf(status = 'refunded') AS refunds, round(refunds / orders, 4) AS refund_rate FROM shop.orders FINAL GROUP BY week ORDER BY week
-- line: refund rate by week

-- How many flights did each airport handle, and how many in all?
SELECT origin, count() AS flights FROM nyc.flights GROUP BY origin WITH TOTALS ORDER BY flights DESC
-- bar: flights by origin

-- How few aircraft makers account for most flights?
WITH m AS (SELECT p.manufacturer AS manufacturer, count() AS flights FROM nyc.flights f JOIN nyc.planes p ON p.tailnum = f.tailnum GROUP BY manufacturer) SELECT manufacturer, flights, round(100 * sum(flights) OVER (ORDER BY flights DESC) / sum(flights) OVER (), 1) AS cumulative_pct FROM m ORDER BY flights DESC LIMIT 10
-- bar: flights by manufacturer

-- How did each country's revenue in the last 30 days compare with the 30 before?
SELECT u.country, sumIf(o.total, o.placed >= today() - 30) AS last_30d, sumIf(o.total, o.placed < today() - 30) AS prior_30d, round(100 * (toFloat64(last_30d) / toFloat64(prior_30d) - 1), 1) AS growth_pct FROM shop.orders AS o FINAL JOIN shop.users AS u ON u.id = o.user_id WHERE o.status != 'refunded' AND o.placed >= today() - 60 AND o.placed < today() GROUP BY u.country ORDER BY last_30d DESC
-- bar: last 30d and prior 30d by country

-- How do sign-ups in each month compare year on year?
SELECT toYear(signed_up) AS year, toMonth(signed_up) AS month, count() AS signups FROM shop.users GROUP BY year, month ORDER BY year, month
-- line: signups by month, year

-- Does poor visibility make departures later?
SELECT CASE WHEN w.visib < 1 THEN 'Under 1 mile' WHEN w.visib < 3 THEN '1-3 miles' WHEN w.visib < 10 THEN '3-10 miles' ELSE 'Clear' END AS visibility, count() AS flights, round(avg(f.dep_delay), 1) AS avg_dep_delay FROM nyc.flights f JOIN nyc.weather w ON w.origin = f.origin AND w.time_hour = f.time_hour GROUP BY visibility ORDER BY min(w.visib)
-- bar: average dep delay by visibility

-- Which day of the week has the highest cancellation rate?
SELECT dateName('weekday', makeDate(year, month, day)) AS weekday, round(avg(dep_time IS NULL) * 100, 2) AS cancel_rate, count() AS scheduled FROM nyc.flights GROUP BY weekday ORDER BY min(toDayOfWeek(makeDate(year, month, day)))
-- bar: cancel rate by weekday

-- What does each channel bring in from each plan, with subtotals?
SELECT o.channel, toString(u.plan) AS plan, sum(o.total) AS revenue FROM shop.orders AS o FINAL JOIN shop.users AS u ON u.id = o.user_id WHERE o.status != 'refunded' GROUP BY ROLLUP(o.channel, plan) ORDER BY o.channel, plan
-- stacked: revenue by channel, plan

-- Which services have been throwing errors in the last 12 hours?
SELECT toStartOfFifteenMinutes(Timestamp) AS t, ServiceName, round(100 * countIf(StatusCode = 'Error') / count(), 2) AS error_pct FROM shop.traces WHERE Timestamp >= now() - INTERVAL 12 HOUR GROUP BY t, ServiceName ORDER BY t
-- line: error % by time, service name
