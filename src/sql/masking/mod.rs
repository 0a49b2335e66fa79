//! Masks the keys and passwords in SQL before it is logged or shown.

pub(super) mod log_text;
mod secret_arguments;
pub(crate) mod strings;
pub(crate) mod url_secrets;
