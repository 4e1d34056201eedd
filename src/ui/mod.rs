//! The dashboard: draws reports, and turns keys into intents.

mod acting;
mod alerts;
mod app;
mod background;
mod between_keys;
mod cache;
mod commands;
mod context;
mod dashboard;
mod event_loop;
mod filter;
mod footer;
mod grouping;
mod header;
mod input;
mod keys;
mod navigation;
mod offers;
mod pacing;
mod panes;
mod place;
mod popups;
mod prompt;
mod replay;
mod screens;
mod signal;
mod terminal;
mod theme;
mod tour;
mod widgets;

pub use app::App;
pub use dashboard::{Dashboard, Exit, Notify, Origin};
pub use event_loop::{StopSignal, run, run_until, stop_signal};
pub use keys::Keymap;
pub use replay::Replay;
pub use theme::Theme;
