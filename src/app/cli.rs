//! The command line.

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use super::{check, demo, grants, serve};
use crate::{
    config::{CONFIG_FILE, Config, Variables},
    os,
    telemetry::logs,
};

/// An MCP server for safe, read-only access to ClickHouse. Serves on stdio unless --http is given.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Serve Streamable HTTP, on port 3001 unless one is given
    #[arg(long, value_name = "PORT", global = true)]
    http: Option<Option<u16>>,
    /// Start an embedded ClickHouse with sample data, and serve that. Not on Windows
    #[arg(long, global = true)]
    demo: bool,
    /// Read settings from this file instead of ./.env
    #[arg(long, value_name = "PATH", global = true)]
    env_file: Option<PathBuf>,
    /// Read named connections and defined tools from this TOML file
    #[arg(long, value_name = "PATH", global = true)]
    config: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Test the configuration and the connection, and say what to fix
    Check,
    /// Print the SQL for a ClickHouse role that mirrors each restricted scope
    Grants {
        /// Grant the roles to this user, when logging in as another to read the tables
        #[arg(long, value_name = "USER")]
        account: Option<String>,
        /// Print only this connection's roles
        #[arg(long, value_name = "NAME")]
        connection: Option<String>,
    },
    /// The child process of --demo. It removes FOLDER when its stdin ends
    #[cfg(unix)]
    #[command(hide = true)]
    Engine {
        folder: PathBuf,
        library: Option<PathBuf>,
        /// Keep the engine from every file outside FOLDER
        #[arg(long)]
        confined: bool,
    },
}

/// Runs the program with the process's arguments and environment.
pub fn run() -> ExitCode {
    os::with_full_stack(|| run_command(Cli::parse()))
}

fn run_command(cli: Cli) -> ExitCode {
    #[cfg(unix)]
    if let Some(Command::Engine { folder, library, confined }) = cli.command {
        let _logs = logs::start(tracing::Level::INFO);
        demo::engine::run(&folder, library, confined);
        return ExitCode::FAILURE;
    }
    let variables = Variables::load(cli.env_file.as_deref()).map_err(|fault| vec![fault]);
    let config = variables.and_then(|mut variables| {
        cli.config.into_iter().for_each(|path| variables.set(CONFIG_FILE, path));
        if cli.demo {
            // The config file may name a table of the demo without its database.
            variables.set("CLICKHOUSE_DATABASE", demo::DATABASE.into());
        }
        let config = Config::read(variables, cli.http)?;
        if cli.demo {
            demo::check_available(&config).map_err(|fault| vec![fault])?;
        }
        config.with_demo_tools(cli.demo)
    });
    let level = config.as_ref().map_or(tracing::Level::INFO, |config| config.log_level);
    // The lines for its own queries would be mixed into the report of `check`.
    let is_quiet = matches!(cli.command, Some(Command::Check)) && level == tracing::Level::INFO;
    let _logs = logs::start(if is_quiet { tracing::Level::WARN } else { level });
    let system = actix::System::new();
    let succeeded = if let Some(Command::Check) = cli.command {
        system.block_on(check::run(config, cli.demo))
    } else {
        let served = config.and_then(|config| {
            match cli.command {
                Some(Command::Grants { account, connection }) => {
                    system.block_on(grants::run(config, cli.demo, account, connection))
                }
                _ => system.block_on(serve::run(config, cli.demo)),
            }
            .map_err(|fault| vec![fault])
        });
        served
            .map_err(|faults| {
                faults.iter().for_each(|error| tracing::error!(event = "startup_failed", error))
            })
            .is_ok()
    };
    // Dropping the runtime would wait for a blocked read of stdin.
    std::mem::forget(system);
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
