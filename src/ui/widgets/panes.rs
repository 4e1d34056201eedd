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
    pub sorting: super::Sorting,
    pub showing: super::Showing,
    /// By pane. Where the main pane is a list, only the first one's heading is used.
    pub documents: Vec<Document>,
    has_list: bool,
    pub focus: usize,
    pub zoomed: bool,
    /// Of the panes that are tabs, the open one.
    pub open_tab: usize,
    /// Those that were last laid out, in the order of Tab.
    reachable: Vec<usize>,
    tabs: Vec<usize>,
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
        if self.focus != MAIN || !self.has_list { self.documents.get_mut(self.focus) } else { None }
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
        let searchable = if self.focus == MAIN && self.has_list {
            self.documents.iter().position(|document| document.searches)
        } else {
            None
        };
        self.documents[searchable.unwrap_or(self.focus)].next_match()
    }

    pub fn focus_on(&mut self, pane: usize) {
        self.focus = pane.min(self.documents.len() - 1);
        if self.tabs.contains(&self.focus) {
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
            self.focus = other.focus;
            self.open_tab = other.open_tab;
            self.zoomed = other.zoomed;
        }
    }

    /// Draws every frame and document, and returns the inside of the list's frame if that is shown.
    /// `list_rows` is how many rows the list would like.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, split: &Split, list_rows: usize) -> Option<Rect> {
        let narrow = Size::of(area.width) == Size::Narrow;
        let mut areas = split.areas(area);
        self.reachable = areas.iter().flat_map(|(panes, _)| panes).copied().collect();
        self.reachable.sort_unstable();
        if narrow && areas.len() > 1 {
            let others = Split::Tabs(self.reachable[1..].to_vec());
            areas = Split::over(list_height(list_rows + 1, area), Split::Pane(MAIN), others).areas(area);
        }
        self.tabs = areas.iter().map(|(panes, _)| panes).find(|panes| panes.len() > 1).cloned().unwrap_or_default();
        if !self.reachable.contains(&self.focus) {
            self.focus = MAIN;
        }
        if !self.tabs.contains(&self.open_tab)
            && let Some(first) = self.tabs.first()
        {
            self.open_tab = *first;
        }
        if self.zoomed {
            areas = vec![(vec![self.focus], area)];
        }
        let mut list = None;
        for (panes, area) in areas {
            let pane = if let [only] = panes[..] { only } else { self.open_tab };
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
        let is_list = pane == MAIN && self.has_list;
        let showing = Some(self.showing).filter(|showing| is_list && *showing != super::Showing::All);
        let sorting = if is_list { self.sorting } else { self.documents[pane].sorting };
        let choices = [showing.map(|showing| format!("only {}", showing.words())).unwrap_or_default(), sorting.words()];
        heading.title =
            Line::join([heading.title].into_iter().chain(choices.map(|words| Line::of(Tone::Accent, words))), " · ");
        if is_list {
            let position = Line::faint(self.cursor.position());
            let has_room = heading.title.width() + heading.hint.width() + position.width() + 10 <= area.width.into();
            heading.hint = Line::join(has_room.then_some(heading.hint).into_iter().chain([position]), "  ");
        }
        if self.zoomed || !self.tabs.contains(&pane) {
            return canvas.frame(area, &heading, border);
        }
        let tabs: Vec<_> =
            self.tabs.iter().map(|pane| (Line::plain(&self.documents[*pane].tab), Hit::Pane(*pane))).collect();
        let width = tabs.iter().map(|(tab, _)| tab.width() as u16 + 2).sum::<u16>().min(area.width);
        let title = if heading.title.text() == self.documents[pane].tab {
            Line::default()
        } else {
            heading.title.cut(usize::from(area.width - width).saturating_sub(6))
        };
        let inside = canvas.frame(area, &Heading { title, ..Heading::default() }, border);
        let open = self.tabs.iter().position(|other| *other == pane);
        canvas.tabs(
            Rect { x: area.x + (area.width - width).saturating_sub(2), width, height: area.height.min(1), ..area },
            &tabs,
            open,
        );
        inside
    }
}
