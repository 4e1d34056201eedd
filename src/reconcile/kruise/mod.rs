//! OpenKruise's CloneSet updates.
