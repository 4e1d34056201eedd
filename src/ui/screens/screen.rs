//! What the dashboard asks of a screen.

use ratatui::layout::Rect;

use crate::{
    api::RolloutRef,
    page::Line,
    rollout::Action,
    ui::{
        context::Context,
        keys::Command,
        place::{Place, Subject},
        widgets::{Canvas, MAIN, Panes, Size, Split},
    },
};

/// A screen's answer to a command that it has taken.
pub enum Response {
    /// Its rows are worked out again.
    Done,
    /// Only its cursor has moved.
    Moved,
    /// Another screen takes its place.
    Replace(Place),
    Open(Place),
    Say(Line),
    Copy(String),
    Propose(Action),
}

/// A screen owns its rows, its cursor and its choices. Only `update` and `preview` may read more of the hub.
pub trait Screen {
    fn panes(&mut self) -> &mut Panes;

    /// Works out its rows, after the state, the time or a choice has changed.
    fn update(&mut self, cx: &Context);

    /// Fills the other panes, after that or after the cursor has moved.
    fn preview(&mut self, _cx: &Context) {}

    /// Whether `update` left work for its next call, so that no key had to wait for it.
    fn is_behind(&self) -> bool {
        false
    }

    /// Whether `preview` left something out, to be filled in once the cursor rests.
    fn awaits_rest(&self) -> bool {
        false
    }

    fn subject(&self, cx: &Context) -> Subject;

    /// `None` leaves the command to the dashboard.
    fn handle(&mut self, _command: Command, _cx: &Context) -> Option<Response> {
        None
    }

    /// Its commands that are worth a place in the footer, the most useful first, each with its own words or none.
    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)>;

    /// Draws what stays above the panes, and returns the area that is left.
    fn draw_head(&mut self, _canvas: &mut Canvas, area: Rect, _cx: &Context) -> Rect {
        area
    }

    /// On a narrow terminal, this only says which panes there are.
    fn split(&mut self, _size: Size, _area: Rect) -> Split {
        Split::Pane(MAIN)
    }

    /// How many rows its list would like, with the column titles.
    fn list_rows(&mut self) -> usize {
        self.panes().cursor.len() + 1
    }

    fn draw_list(&mut self, _canvas: &mut Canvas, _area: Rect, _cx: &Context) {}

    /// The rollouts that it lists, where they can be marked.
    fn rollouts(&self) -> Vec<RolloutRef> {
        Vec::new()
    }

    /// The rollouts that one of its rows stands for.
    fn parts_of(&self, rollout: &RolloutRef) -> Vec<RolloutRef> {
        vec![rollout.clone()]
    }

    /// Whether its list follows `Panes::showing`.
    fn can_narrow(&self) -> bool {
        false
    }

    /// The selected manifest of a Work. Secret values are not masked yet.
    fn manifest(&self) -> Option<serde_json::Value> {
        None
    }

    /// Moves the cursor to this rollout's row, or `step` rows from it, and returns the rollout there.
    fn select(&mut self, _rollout: &RolloutRef, _step: isize) -> Option<RolloutRef> {
        None
    }
}
