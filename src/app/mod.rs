//! The commands: serving, `check` and `grants`, and the steps that they share.

mod check;
pub(crate) mod cli;
mod demo;
mod grants;
mod recording;
mod reload;
mod serve;
mod startup;
mod warm_up;
