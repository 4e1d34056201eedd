//! Styled text, tables and diffs. The dashboard draws them, and the commands print the same as plain text.

pub mod layout;
mod line;
pub mod parts;
mod rows;
pub mod yaml;

pub use line::{Line, Tone};
pub use rows::{Link, Page, Row};
