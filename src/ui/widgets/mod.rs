//! What screens are made of: frames, tables, documents, and the layout of panes.

mod canvas;
mod cursor;
mod document;
mod layout;
mod panes;
pub mod table;

pub use canvas::{Border, Canvas, Heading, Hit};
pub use cursor::{Cursor, Motion};
pub use document::Document;
pub use layout::{Size, Split, list_height};
pub use panes::{MAIN, Panes};
