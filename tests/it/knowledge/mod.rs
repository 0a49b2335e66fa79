//! What the server knows of the data, beyond its schema.

mod declared;
mod joined_columns;
mod joins;
mod learning;
mod search;
