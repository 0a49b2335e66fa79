//! What the server knows of the data, beyond its schema.

mod declared;
mod joined_columns;
