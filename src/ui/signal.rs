//! What the terminal is told besides a drawing.

/// Any text in it must be free of control characters.
pub enum Signal {
    Bell,
    Copy(String),
    Notify(String),
    Title(String),
    /// Whether we take the mouse's clicks, or the terminal selects text with them.
    Mouse(bool),
}
