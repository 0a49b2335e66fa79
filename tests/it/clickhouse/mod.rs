//! Reaching ClickHouse, and coping with its versions, profiles and faults.

mod cancellation;
mod cluster;
mod connecting;
mod connections;
mod faults;
mod profiles;
mod proxies;
mod remote_databases;
mod versions;
