//! Tables, JSON, CSV and HTML, shared by cyclometer's command and its harness so that a value looks
//! the same in both. It is written by hand to keep the harness light to build, and promises no
//! stable API.

mod csv;
mod destination;
mod document;
mod json;
mod markdown;
mod notes;
mod page;
mod parse;
mod table;
mod text;

pub use csv::csv_line;
pub use cyclometer::{decode_text, matches_wildcards};
pub use destination::{Destination, Stream, WriteError, confirm_written, is_program};
pub use document::{
    SCHEMA_VERSION, capabilities_json, document, pin_json, reason_fields, value_fields, value_json,
};
pub use json::Json;
pub use markdown::markdown_text;
pub use notes::Notes;
pub use page::Page;
pub use table::{Align, Table};
pub use text::{printable, width};
