//! The bottom of every screen: messages, the prompt, and the keys that are most use here.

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
        let (subject, acted_on, is_stepper) = (self.subject(), self.acted_on(), *self.place() == Place::Reconciler);
        let (screen, cx) = self.screen();
        let mut hints = screen.hints(&cx);
        let has_command = offers::suggested_command(&subject, &cx).is_some();
        hints.retain(|(command, _)| *command != Command::CopyAdvice || has_command);
        let actions = offers::worth_showing(&acted_on, &subject, &cx).into_iter().filter(|_| !is_stepper);
        let at = hints.len().min(2);
        hints.splice(at..at, actions);
        if screen.panes().zoomed {
            hints.insert(0, (Command::Zoom, "unzoom"));
            hints.retain(|hint| *hint != (Command::Zoom, ""));
        }
        let hints = hints.into_iter().map(|(command, words)| {
            if command == Command::Left { key_hint("h j k l", "move") } else { cx.hint(command, words) }
        });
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

    /// Returns the area that is left.
    pub(super) fn draw_footer(&mut self, canvas: &mut Canvas, area: Rect) -> Rect {
        let width = usize::from(area.width) - 2;
        let mut lines: Vec<_> = self.alerts.line(&self.context()).into_iter().collect();
        lines.extend(self.message.iter().flat_map(|(message, _)| message.clone().wrap(width)).take(4));
        match (&self.prompt, &self.popup) {
            (Some(prompt), _) => lines.extend([prompt.hint(&self.context(), width), prompt.line(width)]),
            (None, Some(_)) => {}
            (None, None) => {
                lines.extend(self.tour.iter().flat_map(|tour| tour.line(&self.context()).wrap(width)));
                lines.push(self.hints(width));
                lines.extend(self.panel_keys(width));
            }
        }
        let height = lines.len().min(usize::from(area.height) / 2);
        let body = Rect { height: area.height - height as u16, ..area };
        canvas.lines(Rect { y: body.bottom(), height: height as u16, ..area }, &lines[lines.len() - height..]);
        body
    }
}
