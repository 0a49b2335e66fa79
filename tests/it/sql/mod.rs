//! Reading, checking and printing SQL, with ClickHouse as the judge.

mod lexer;
mod printing;
mod read_only;
mod strings;
mod sweep;
