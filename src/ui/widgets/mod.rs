//! What screens are made of: frames, tables, documents, and the layout of panes.

mod canvas;
mod cursor;
mod document;
mod layout;
mod names;
mod panes;
mod sorting;
pub mod table;

pub use canvas::{Border, Canvas, Heading, Hit};
pub use cursor::{Cursor, Motion};
pub use document::Document;
pub use layout::{Size, Split, list_height};
pub use names::shortened;
pub use panes::{MAIN, Panes};
pub use sorting::{Showing, Sort, SortKey, Sorting};
