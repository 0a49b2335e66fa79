//! Table schemas as MCP resources.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, stream::FuturesOrdered};
use percent_encoding::percent_decode_str;
use rmcp::model::{ListResourcesResult, Resource, ResourceTemplate};

use crate::{
    auth::Caller,
    call::Call,
    catalogue::TTL,
    config::DEFAULT_CONNECTION,
    error::{Error, Kind, Result},
    output::Audience,
    policy::discovery,
    store::Age,
    text::{how_many_fit, to_json, url_part},
    tools::{describe_table, framework::connection_argument},
};

const TEMPLATE: &str = "clickhouse://{database}/{table}";
const TEMPLATE_WITH_CONNECTION: &str = "clickhouse://{database}/{table}?connection={connection}";
pub(crate) const MIME_TYPE: &str = "application/json";
const PAGE: usize = 200;
/// A connection that takes longer does not hold up a page that another has begun.
const TO_JOIN_A_PAGE: Duration = Duration::from_millis(500);
/// For one of several connections to begin a page. Past it, the listing goes on without it.
const TO_BEGIN_A_PAGE: Duration = Duration::from_secs(10);

/// Resources show a caller no more than their tools do.
pub(crate) fn may_list(caller: &Caller) -> bool {
    caller.may_call("list_tables") || caller.may_call("search_schema")
}

pub(crate) fn may_read(caller: &Caller) -> bool {
    caller.may_call("describe_table")
}

pub(crate) fn may_complete(caller: &Caller, argument: &str) -> bool {
    may_list(caller) || argument == "database" && caller.may_call("list_databases")
}

pub(crate) fn templates(call: &Call) -> Vec<ResourceTemplate> {
    let template = |uri, name| {
        ResourceTemplate::new(uri, name)
            .with_description("A table's columns, keys and caveats.")
            .with_mime_type(MIME_TYPE)
    };
    let plain =
        call.caller().may_use(DEFAULT_CONNECTION).then(|| template(TEMPLATE, "table-schema"));
    let named = connection_argument::is_offered(call)
        .then(|| template(TEMPLATE_WITH_CONNECTION, "table-schema-on-connection"));
    plain.into_iter().chain(named).filter(|_| may_read(call.caller())).collect()
}

pub(crate) fn is_template(uri: &str) -> bool {
    [TEMPLATE, TEMPLATE_WITH_CONNECTION].contains(&uri)
}

#[derive(Default)]
struct Address {
    connection: Option<String>,
    database: String,
    table: String,
}

fn uri(connection: &str, database: &str, table: &str) -> String {
    let plain = format!("clickhouse://{}/{}", url_part(database), url_part(table));
    if connection == DEFAULT_CONNECTION {
        plain
    } else {
        format!("{plain}?connection={connection}")
    }
}

fn parse_uri(uri: &str) -> Option<Address> {
    let (uri, connection) = match uri.split_once("?connection=") {
        Some((uri, connection)) => (uri, Some(connection.into())),
        None => (uri, None),
    };
    let (database, table) = uri.strip_prefix("clickhouse://")?.split_once('/')?;
    let decode = |part| percent_decode_str(part).decode_utf8().ok().map(String::from);
    Some(Address { connection, database: decode(database)?, table: decode(table)? })
}

/// The database and table.
pub(crate) fn table_in(uri: &str) -> Option<(String, String)> {
    parse_uri(uri).map(|address| (address.database, address.table))
}

pub(crate) fn unknown_cursor() -> Error {
    Kind::InvalidArgument
        .because("The cursor is not one that this server gave.")
        .hint("Leave it out to start again.")
}

/// The caller's connections in turn. The cursor is the URI to go on after, so any instance can.
pub(crate) async fn list(
    call: Call,
    cursor: Option<String>,
    view: Option<Resource>,
) -> Result<ListResourcesResult> {
    let after = cursor.map(|cursor| parse_uri(&cursor).ok_or_else(unknown_cursor)).transpose()?;
    let after = after.unwrap_or_default();
    let first = after.connection.as_deref().map_or(Ok(call.clone()), |name| call.on(name));
    let first = first.map_err(|_| unknown_cursor())?;
    let names = call.connections().map(|(name, _)| name);
    let later: Vec<_> = names.skip_while(|name| *name != first.connection_name()).skip(1).collect();

    let mut page = ListResourcesResult::default();
    if call.connections().count() == 1 {
        page.resources = tables_after(&first, &after).await?;
    } else if let Ok(found) = tables_after(&first.with_time_limit(TO_BEGIN_A_PAGE), &after).await {
        page.resources = found;
    } else {
        let meta = page.meta.get_or_insert_default();
        meta.insert("unavailableConnection".into(), first.connection_name().into());
    }
    let quickly = async |name| {
        let found = async { tables_after(&call.on(name)?, &Address::default()).await };
        (name, tokio::time::timeout(TO_JOIN_A_PAGE, found).await)
    };
    let mut later: FuturesOrdered<_> = later.into_iter().map(quickly).collect();
    while page.resources.len() <= PAGE
        && let Some((name, found)) = later.next().await
    {
        let Ok(Ok(found)) = found else {
            page.next_cursor = Some(uri(name, "", ""));
            break;
        };
        page.resources.extend(found);
    }
    let room = call.max_bytes().saturating_sub(view.as_ref().map_or(0, |it| to_json(it).len()));
    let fitting = how_many_fit(&page.resources, room).clamp(1, PAGE);
    if page.resources.len() > fitting {
        page.resources.truncate(fitting);
        page.next_cursor = page.resources.last().map(|last| last.uri.clone());
    }
    page.resources.extend(view);
    Ok(page)
}

/// One more than a page holds, if there are so many.
async fn tables_after(call: &Call, after: &Address) -> Result<Vec<Resource>> {
    let tables = discovery::tables(&call.catalogue(), None).await?;
    let connection = call.connection_name();
    let tables = tables.iter().filter(|table| {
        (table.database(), table.name()) > (&after.database, &after.table) && !table.is_internal()
    });
    let resources = tables.take(PAGE + 1).map(|table| {
        let (database, table) = (table.database(), table.name());
        let name = match connection {
            DEFAULT_CONNECTION => format!("{database}.{table}"),
            _ => format!("{database}.{table} ({connection})"),
        };
        Resource::new(uri(connection, database, table), name).with_mime_type(MIME_TYPE)
    });
    Ok(resources.collect())
}

pub(crate) async fn read(call: Call, uri: String) -> Result<String> {
    let Address { connection, database, table } = parse_uri(&uri)
        .ok_or_else(|| Kind::NotFound.because(format!("A resource's URI is {TEMPLATE}.")))?;
    let call = connection_argument::choose(&call, connection.as_deref())?;
    let answer = describe_table::schema(&call, &database, &table).await?;
    Ok(answer.write(Audience::of(call.caller()), call.caps()).await.text)
}

/// The names for one of the template's arguments that hold `typed`, those that start with it first.
pub(crate) async fn complete(
    call: Call,
    argument: String,
    typed: String,
    mut given: HashMap<String, String>,
) -> Result<Vec<String>> {
    let connection =
        given.remove("connection").filter(|it| !it.is_empty() && argument != "connection");
    let call = connection.map_or(Ok(call.clone()), |name| call.on(&name))?;
    let catalogue = call.catalogue();
    let database = given.get("database").map_or(call.default_database(), String::as_str);
    let names = match argument.as_str() {
        "connection" => call.connections().map(|(name, _)| name.to_owned()).collect(),
        "database" => catalogue.databases(Age::AtMost(TTL)).await?,
        "table" => discovery::tables(&catalogue, Some(database))
            .await?
            .iter()
            .map(|table| table.name().to_owned())
            .collect(),
        _ => Vec::new(),
    };
    let typed = typed.to_lowercase();
    let mut found: Vec<_> = names
        .into_iter()
        .filter_map(|name| Some((name.to_lowercase().find(&typed)? > 0, name)))
        .collect();
    found.sort_unstable();
    Ok(found.into_iter().map(|(_, name)| name).collect())
}
