fn main() -> std::process::ExitCode {
    clickhouse_mcp_server::run()
}
