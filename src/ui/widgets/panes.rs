//! The panes of one screen: which has the focus, and where each goes.

use ratatui::layout::Rect;

use super::{Border, Canvas, Cursor, Document, Heading, Hit, Motion, Size, Split, list_height};
use crate::page::{Line, Tone};

/// The screen's list, or its document if it has no list. The other panes are numbered from 1.
pub const MAIN: usize = 0;

#[derive(Default)]
pub struct Panes {
    pub cursor: Cursor,
    /// What was typed after `/` on the list.
    pub filter: String,
    /// By pane. Where the main pane is a list, only the first one's heading is used.
    pub documents: Vec<Document>,
    has_list: bool,
    pub focus: usize,
    pub zoomed: bool,
    /// On a narrow terminal, the pane whose tab is open.
    pub open_tab: usize,
    /// Those that were last laid out, in the order of Tab.
    reachable: Vec<usize>,
}

impl Panes {
    /// A list, and a document for each name.
    pub fn list_and(documents: &[&str]) -> Self {
        let documents = [""].iter().chain(documents).map(|name| Document::named(name)).collect();
        Self { documents, has_list: true, open_tab: 1, ..Self::default() }
    }

    pub fn document(searches: bool) -> Self {
        let mut panes = Self { documents: vec![Document::default()], ..Self::default() };
        panes.documents[MAIN].searches = searches;
        panes
    }

    pub fn heading(&mut self) -> &mut Heading {
        &mut self.documents[MAIN].heading
    }

    /// `None` while the list has the focus.
    pub fn focused(&mut self) -> Option<&mut Document> {
        self.documents.get_mut(self.focus).filter(|_| self.focus != MAIN || !self.has_list)
    }

    /// The filter or the search of the pane that has the focus.
    pub fn query(&mut self) -> &mut String {
        if self.focus == MAIN && self.has_list { &mut self.filter } else { &mut self.documents[self.focus].query }
    }

    pub fn shift(&mut self, motion: Motion) {
        self.shift_pane(self.focus, motion)
    }

    pub fn shift_pane(&mut self, pane: usize, motion: Motion) {
        match self.documents.get_mut(pane).filter(|_| pane != MAIN || !self.has_list) {
            Some(document) => document.shift(motion),
            None => self.cursor.shift(motion),
        }
    }

    /// In the pane that has the focus, or from a list in the pane beside it that can be searched.
    pub fn next_match(&mut self) -> bool {
        let searchable = self
            .documents
            .iter()
            .position(|document| document.searches)
            .filter(|_| self.focus == MAIN && self.has_list);
        self.documents[searchable.unwrap_or(self.focus)].next_match()
    }

    pub fn focus_on(&mut self, pane: usize) {
        self.focus = pane.min(self.documents.len() - 1);
        if self.focus != MAIN {
            self.open_tab = self.focus;
        }
    }

    pub fn move_focus(&mut self, step: isize) {
        let at = self.reachable.iter().position(|pane| *pane == self.focus).unwrap_or(0).cast_signed();
        let next = (at + step).rem_euclid(self.reachable.len().max(1).cast_signed());
        self.focus_on(self.reachable.get(next.cast_unsigned()).copied().unwrap_or(MAIN));
    }

    pub fn click(&mut self, pane: usize, row: usize) {
        self.focus_on(pane);
        match self.focused() {
            Some(document) => document.click(row),
            None => {
                self.cursor.select(row);
                self.cursor.held = true;
            }
        }
    }

    /// For the same screen about something else.
    pub fn arrange_like(&mut self, other: &Self) {
        if self.documents.len() == other.documents.len() {
            (self.focus, self.open_tab, self.zoomed) = (other.focus, other.open_tab, other.zoomed);
        }
    }

    /// Draws every frame and document, and returns the inside of the list's frame if that is shown.
    /// `list_rows` is how many rows the list would like.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, split: &Split, list_rows: usize) -> Option<Rect> {
        let narrow = Size::of(area.width) == Size::Narrow;
        let mut areas = split.areas(area);
        self.reachable = areas.iter().map(|(pane, _)| *pane).collect();
        self.reachable.sort_unstable();
        if !self.reachable.contains(&self.focus) {
            self.focus = MAIN;
        }
        if !self.reachable.contains(&self.open_tab) {
            self.open_tab = self.reachable.get(1).copied().unwrap_or(MAIN);
        }
        if self.zoomed {
            areas = vec![(self.focus, area)];
        } else if narrow && areas.len() > 1 {
            areas = Split::over(list_height(list_rows + 1, area), Split::Pane(MAIN), Split::Pane(self.open_tab))
                .areas(area);
        }
        let mut list = None;
        for (pane, area) in areas {
            let focused = pane == self.focus;
            let border = match narrow {
                _ if self.zoomed => Border::None,
                true => Border::Top { focused },
                false => Border::All { focused },
            };
            canvas.hits.push((area, Hit::Pane(pane)));
            let inside = self.frame(canvas, area, pane, border);
            if pane == MAIN && self.has_list {
                list = Some(inside);
            } else {
                self.documents[pane].draw(canvas, inside, pane, focused);
            }
        }
        list
    }

    fn frame(&self, canvas: &mut Canvas, area: Rect, pane: usize, border: Border) -> Rect {
        let mut heading = self.documents[pane].heading.clone();
        let query = if pane == MAIN && self.has_list { &self.filter } else { &self.documents[pane].query };
        if !query.is_empty() {
            heading.title.push(Tone::Accent, format!("  /{query}"));
        }
        if pane == MAIN || !matches!(border, Border::Top { .. }) || self.reachable.len() < 3 {
            return canvas.frame(area, &heading, border);
        }
        let tabs: Vec<_> =
            self.reachable[1..].iter().map(|pane| (self.documents[*pane].tab.clone(), Hit::Pane(*pane))).collect();
        let width = tabs.iter().map(|(tab, _)| Line::plain(tab).width() as u16 + 2).sum::<u16>().min(area.width);
        let title = if heading.title.text() == self.documents[pane].tab {
            Line::default()
        } else {
            heading.title.cut(usize::from(area.width - width).saturating_sub(5))
        };
        let inside = canvas.frame(area, &Heading { title, ..Heading::default() }, border);
        let open = self.reachable[1..].iter().position(|other| *other == pane);
        canvas.tabs(
            Rect { x: area.x + (area.width - width).saturating_sub(1), width, height: area.height.min(1), ..area },
            &tabs,
            open,
        );
        inside
    }
}
