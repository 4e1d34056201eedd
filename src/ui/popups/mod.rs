//! What opens over a screen: the help, the menu, and the questions that come before a write.

mod confirm;
mod help;
mod many;
mod menu;
mod popup;
mod upkeep;
mod window;

pub use confirm::{Confirmation, Stage};
pub use popup::{Pending, Popup};
pub use upkeep::UpkeepQuestion;
pub use window::Reply;
