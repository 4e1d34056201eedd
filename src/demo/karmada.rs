//! Stand-ins for Karmada's own controllers and members.
