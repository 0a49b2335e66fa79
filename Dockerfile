# Not yet built or run: see "Containers" in docs/operations.md.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/clickhouse-mcp-server /usr/local/bin/
# Beyond loopback, the server does not start until auth is configured.
ENV CLICKHOUSE_MCP_BIND_HOST=0.0.0.0
EXPOSE 3001
ENTRYPOINT ["clickhouse-mcp-server"]
CMD ["--http"]
