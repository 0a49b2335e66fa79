//! Forty everyday questions each open as the picture that answers them, with the table's numbers.

use super::view::{apps_tool_list, view_data};
use crate::support::*;

const QUESTIONS: &str = include_str!("../../data/chart_questions.sql");

/// Tables with the columns of nycflights13 that the questions read, and made-up rows.
const FLIGHTS: &str = "
CREATE TABLE flights ENGINE = Memory AS SELECT toInt32(2013) AS year, toInt32(toMonth(time_hour)) AS month,
    toInt32(toDayOfMonth(time_hour)) AS day, toInt32(toHour(time_hour)) AS hour,
    toDateTime('2013-01-01 05:00:00', 'UTC') + number % 365 * 86400 + cityHash64(number, 1) % 18 * 3600 AS time_hour,
    ['EWR', 'JFK', 'LGA'][1 + cityHash64(number, 2) % 3] AS origin, concat('C', char(65 + cityHash64(number, 3) % 16)) AS carrier,
    toUInt8(pow(cityHash64(number, 4) % 1000 / 1000, 2) * 90) AS place, concat('D', toString(place)) AS dest, 200 + place * 31 AS distance,
    concat('N', toString(cityHash64(number, 5) % 400)) AS tailnum, if(cityHash64(number, 6) % 40 = 0, NULL, 900) AS dep_time,
    if(dep_time IS NULL, NULL, toInt32(pow(cityHash64(number, 7) % 1000 / 1000, 3) * 190 - 10)) AS dep_delay,
    dep_delay + toInt32(cityHash64(number, 8) % 50) - 30 AS arr_delay FROM numbers(60000)
CREATE TABLE airlines ENGINE = Memory AS SELECT DISTINCT carrier, concat(carrier, ' Air') AS name FROM flights
CREATE TABLE planes ENGINE = Memory AS SELECT DISTINCT tailnum, concat('Maker ', char(65 + cityHash64(tailnum) % 20)) AS manufacturer FROM flights
CREATE TABLE weather ENGINE = Memory AS SELECT DISTINCT origin, time_hour, toFloat64(cityHash64(time_hour) % 11) AS visib,
    30.5 + month * 3 + hour AS temp FROM flights";

/// As the file of questions writes it.
fn picture(chart: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let keys = [&chart["x"]["name"], &chart["series_name"]].map(text);
    let keys: Vec<_> = keys.into_iter().filter(|it| !it.is_empty()).collect();
    match text(&chart["panels"][0]["name"]) {
        measures if measures.is_empty() => text(&chart["form"]),
        measures => format!("{}: {measures} by {}", text(&chart["form"]), keys.join(", ")),
    }
}

#[test]
fn each_question_opens_as_the_picture_that_answers_it() {
    let demo = Setup::bare().args(&["--demo"]).env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600).http();
    let flights = CLICKHOUSE.database_with(&FLIGHTS.replace("\n    ", " "));
    let other = Setup::new().http();
    let mut wrong = Vec::new();
    let questions: Vec<_> = QUESTIONS.split("\n\n").skip(1).collect();
    assert_eq!(questions.len(), 40);
    for lines in questions {
        let [question, sql, expected] = lines.lines().collect::<Vec<_>>()[..] else {
            panic!("{lines}")
        };
        let client = if sql.contains("nyc.") { other.client() } else { demo.client() };
        let arguments = json!({"query": sql.replace("nyc.", &format!("{flights}."))});
        let view = view_data(&client, "run_query", &arguments, json!({}));
        let chart = &view["charts"][0];
        if picture(chart) != expected["-- ".len()..] {
            wrong.push(format!("{question}\n{expected}\n   {}", picture(chart)));
        }
        let number = |it: &Value| it.as_f64().or_else(|| it.as_str()?.parse().ok());
        let rows = view["table"]["rows"].as_array().unwrap().iter();
        let cells: Vec<_> =
            rows.flat_map(|row| row.as_array().unwrap()).filter_map(number).collect();
        for panel in chart["panels"].as_array().unwrap() {
            let mut values =
                panel["marks"].as_array().unwrap().iter().filter_map(|it| it["value"].as_f64());
            assert!(values.all(|it| it == 0.0 || cells.contains(&it)), "{question}");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    let tools = apps_tool_list(&demo.client()).to_string();
    assert!(tools.len() < 12_000, "with the view, the tool list has {} bytes", tools.len());
}
