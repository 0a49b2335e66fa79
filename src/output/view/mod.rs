//! The interactive view of a result, for hosts with MCP Apps. The model's result is the same with and
//! without it, as the view gets its chart and its rows from a tool of its own.

use rmcp::model::{
    ClientCapabilities, ExtensionCapabilities, JsonObject, MetaObject, Resource, ResourceContents,
};
use serde_json::{Value, json};

pub(crate) const URI: &str = "ui://clickhouse/result";
/// The tool from which the view gets its chart and its rows.
pub(crate) const DATA_TOOL: &str = "result_view_data";
const EXTENSION: &str = "io.modelcontextprotocol/ui";
const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// Each module comes after those that it imports.
const MODULES: &str = concat!(
    include_str!("dom.js"),
    include_str!("host.js"),
    include_str!("table/cells.js"),
    include_str!("table/amounts.js"),
    include_str!("table/filters.js"),
    include_str!("table/saving.js"),
    include_str!("table/rows.js"),
    include_str!("table/table.js"),
    include_str!("report.js"),
    include_str!("chart/model.js"),
    include_str!("chart/labels.js"),
    include_str!("chart/axes.js"),
    include_str!("chart/plot.js"),
    include_str!("chart/lying.js"),
    include_str!("chart/heatmap.js"),
    include_str!("chart/cursor.js"),
    include_str!("chart/figure.js"),
    include_str!("chart/controls.js"),
    include_str!("drawn.js"),
    include_str!("page.js"),
    include_str!("main.js"),
);

/// The modules become one inline script, in which their imports, each on one line, have no use.
pub(crate) fn document() -> String {
    let lines = MODULES.split_inclusive('\n');
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    include_str!("page.html")
        .replace("/* style */", include_str!("style.css"))
        .replace("/* script */", &script)
}

pub(crate) fn is_shown_by(client: &ClientCapabilities) -> bool {
    let types = client.extensions.as_ref().and_then(|it| it.get(EXTENSION)?.get("mimeTypes"));
    types.and_then(Value::as_array).is_some_and(|types| types.iter().any(|it| it == MIME_TYPE))
}

/// How either side declares MCP Apps.
pub(crate) fn extension() -> ExtensionCapabilities {
    let settings = JsonObject::from_iter([("mimeTypes".into(), json!([MIME_TYPE]))]);
    [(EXTENSION.into(), settings)].into()
}

/// For each tool whose results the view shows.
pub(crate) fn tool_meta() -> MetaObject {
    meta(json!({ "resourceUri": URI }))
}

/// For the tool that the view calls, which a host then keeps from its model.
pub(crate) fn data_tool_meta() -> MetaObject {
    meta(json!({ "visibility": ["app"] }))
}

/// For a result that the view shows. A host may rename a tool, or not name it to the view at all.
pub(crate) fn result_meta(tool: &str, figure: &str) -> MetaObject {
    let source = json!({ "tool": tool, "figure": figure });
    MetaObject(JsonObject::from_iter([("clickhouse/view".into(), source)]))
}

pub(crate) fn resource() -> Resource {
    Resource::new(URI, "result-view").with_mime_type(MIME_TYPE)
}

/// With no `csp`, the host allows the view no network at all.
pub(crate) fn contents(document: String) -> ResourceContents {
    let meta = meta(json!({ "prefersBorder": true }));
    ResourceContents::text(document, URI).with_mime_type(MIME_TYPE).with_meta(meta)
}

fn meta(ui: Value) -> MetaObject {
    MetaObject(JsonObject::from_iter([("ui".into(), ui)]))
}
