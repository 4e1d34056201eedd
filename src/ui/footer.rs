//! The bottom of every screen: the status row, the prompt, and the keys that are most use here. Its height is fixed.

use ratatui::layout::Rect;

use super::{App, Origin, context::key_hint, header::spread, keys::Command, offers, place::Place, widgets::Canvas};
use crate::page::Line;

/// As many as fit, in order.
fn fitting(hints: impl IntoIterator<Item = Line>, width: usize) -> Line {
    hints.into_iter().fold(Line::default(), |line, hint| {
        if line.width() + hint.width() + 2 <= width { Line::join([line, hint], "  ") } else { line }
    })
}

impl App {
    /// Whatever does not fit is in the menu and the help, whose keys always do.
    fn hints(&mut self, width: usize) -> Line {
        let subject = self.subject();
        let acted_on = self.acted_on();
        let has_own_keys = matches!(self.place(), Place::Reconciler | Place::Log(..));
        let (screen, cx) = self.screen();
        let mut hints = screen.hints(&cx);
        let has_command = offers::suggested_command(&subject, &cx).is_some();
        hints.retain(|(command, _)| *command != Command::CopyAdvice || has_command);
        let actions = offers::worth_showing(&acted_on, &subject, &cx).into_iter().filter(|_| !has_own_keys);
        let actions: Vec<_> = actions.filter(|(command, _)| hints.iter().all(|(own, _)| own != command)).collect();
        let at = hints.len().min(2);
        hints.splice(at..at, actions);
        if screen.panes().zoomed {
            hints.insert(0, (Command::Zoom, "unzoom"));
            hints.retain(|hint| *hint != (Command::Zoom, ""));
        }
        let hints = hints.into_iter().map(|(command, words)| cx.hint(command, words));
        let always = Line::join([cx.hint(Command::Menu, ""), cx.hint(Command::Help, "")], "  ");
        spread(fitting(hints, width.saturating_sub(always.width() + 2)), always, width)
    }

    fn panel_keys(&self, width: usize) -> Option<Line> {
        let keys = self.dashboard.panels.iter().flat_map(|panel| panel.keys());
        let keys =
            keys.map(|key| key_hint(&if key.key == ' ' { "space".to_owned() } else { key.key.to_string() }, key.label));
        let speed =
            self.dashboard.panels.first().filter(|_| self.dashboard.origin == Origin::Demo).map(|panel| panel.status());
        Some(fitting(keys, width))
            .filter(|keys| !keys.is_empty())
            .map(|keys| spread(keys, speed.unwrap_or_default(), width))
    }

    pub(super) fn footer_height(&self) -> u16 {
        2 + u16::from(self.dashboard.panels.iter().any(|panel| !panel.keys().is_empty()))
    }

    pub(super) fn draw_footer(&mut self, canvas: &mut Canvas, area: Rect) {
        let width = usize::from(area.width) - 2;
        let extra = self.tour.as_ref().map(|tour| tour.line(&self.context())).or(self.panel_keys(width));
        let extra = (self.footer_height() > 2).then(|| extra.unwrap_or_default());
        let mut lines = self.status_lines(width);
        match (&self.prompt, &self.popup) {
            (Some(prompt), _) if extra.is_some() => {
                lines.extend([prompt.hint(&self.context(), width), prompt.line(width)])
            }
            (Some(prompt), _) => {
                lines.pop_if(|_| self.shown_next_write.is_none());
                lines.extend([prompt.hint(&self.context(), width), prompt.line(width)]);
            }
            (None, Some(_)) => lines.extend([Line::default()].into_iter().chain(extra)),
            (None, None) => lines.extend([self.hints(width)].into_iter().chain(extra)),
        }
        let height = lines.len().min(area.height.into());
        let rows = Rect { y: area.bottom() - height as u16, height: height as u16, ..area };
        ratatui::widgets::Widget::render(ratatui::widgets::Clear, rows, canvas.buffer);
        canvas.lines(rows, &lines[lines.len() - height..]);
    }
}
