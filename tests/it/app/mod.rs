//! The program as a whole: the demo, reloading, and the documented set-ups.

mod company;
mod demo;
mod migration;
mod reloading;
