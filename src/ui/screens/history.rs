//! A rollout's releases, newest first, with what going back to the selected one would change.

use ratatui::layout::Rect;

use super::{rollout_head::Seen, screen::Screen};
use crate::{
    api::{Labels, RolloutRef, text},
    page::{Line, Page, Tone},
    rollout::{Part, history::History, release::Release, wording::history as wording},
    systems,
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        offers,
        panes::{advice, releases::Releases},
        place::{Subject, Tab},
        widgets::{
            Canvas, MAIN, Panes, Size, Sort, SortKey, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const DIFF: usize = 1;
const ABOUT: usize = 2;

pub struct HistoryScreen {
    panes: Panes,
    seen: Seen,
    releases: Releases,
    /// Each release's number and id, which stay the same while newer ones come.
    rows: Vec<(String, String)>,
    /// The row and the answer that the diff was made for.
    previewed: Option<(Option<(String, String)>, u64)>,
}

fn row_of(release: &Release) -> (String, String) {
    (release.number().to_string(), release.digest.to_string())
}

impl HistoryScreen {
    pub fn new(rollout: RolloutRef) -> Self {
        let mut panes = Panes::list_and(&["Diff", ""]);
        panes.documents[DIFF].searches = true;
        Self { panes, seen: Seen::nothing(&rollout), releases: Releases::default(), rows: Vec::new(), previewed: None }
    }

    /// With its position in the history.
    fn release<'a>(releases: &'a Releases, row: &(String, String)) -> Option<(&'a History, usize)> {
        let history = releases.history.as_ref()?.as_ref().ok()?;
        Some((history, history.releases.iter().position(|release| row_of(release) == *row)?))
    }

    fn selected(&self) -> Option<(&History, usize)> {
        Self::release(&self.releases, self.rows.get(self.panes.cursor.at)?)
    }

    fn diff(&self) -> Page {
        let page = Page::titled(Line::plain("Diff"));
        let Some((history, at)) = self.selected() else {
            return self.releases.history.iter().filter_map(|read| read.as_ref().err()).fold(page, advice::add_problem);
        };
        let latest = &history.releases[0];
        let selected = &history.releases[at];
        let (title, from, to) = match history.releases.get(1) {
            _ if at > 0 => (format!("Going back to {}", selected.name), latest, selected),
            Some(before) => (format!("From {} to {}", before.name, latest.name), before, latest),
            None => return history.no_earlier.iter().fold(page, advice::add_problem),
        };
        let mut page = Page::titled(Line::of(Tone::Strong, self.seen.versions.retell(&title)));
        match from.gap.as_ref().or(to.gap.as_ref()) {
            Some(why) => page.text(Tone::Warning, format!("? There is no diff, as {why}.")),
            None if from.digest == to.digest => page.text(Tone::Plain, "Nothing changes."),
            None => wording::differences(&mut page, &from.content.differences(&to.content)),
        }
        page
    }
}

impl Screen for HistoryScreen {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.seen = Seen::of(self.seen.rollout(), cx);
        let rollout = self.seen.rollout();
        self.releases.update(rollout, cx);
        let history = self.releases.history.as_ref().and_then(|read| read.as_ref().ok());
        let filter = Filter::parse(&self.panes.filter);
        let mut shown: Vec<_> = history.iter().flat_map(|history| &history.releases).collect();
        shown.retain(|release| {
            filter.matches(&format!("{} {}", release.name, release.images().join(" ")), &Labels::default())
        });
        self.panes.sorting.apply(&mut shown, |release, by| match by {
            Sort::Name => SortKey::text(release.tag.as_ref().unwrap_or(&release.name)),
            Sort::Phase => SortKey::count(usize::from(release.failing == 0)),
            Sort::Age => SortKey::since(release.created),
            Sort::Progress => SortKey::count(release.ready),
        });
        self.panes.cursor.replace(&mut self.rows, shown.into_iter().map(row_of).collect(), cx.steady, |_| true);
        // It starts on the release that an undo would choose.
        if !self.panes.cursor.held
            && let Some(good) = history.and_then(|history| history.last_good().ok())
        {
            self.panes.cursor.select(self.rows.iter().position(|row| *row == row_of(good)).unwrap_or(0));
        }
        let member =
            history.and_then(|history| history.member.as_ref()).map(|member| format!(", as {member} keeps them"));
        self.panes.heading().title = Line::of(Tone::Strong, "Releases").and(Tone::Plain, member.unwrap_or_default());
        let about = systems::of(rollout).history(cx.moment(), rollout, &cx.tables(rollout, &Part::History));
        self.panes.documents[ABOUT].tab = about.head.first().map(Line::text).unwrap_or_default();
        self.panes.documents[ABOUT].show(about);
    }

    fn preview(&mut self, _: &Context) {
        let wanted = Some((self.rows.get(self.panes.cursor.at).cloned(), self.releases.answers));
        let earlier = std::mem::replace(&mut self.previewed, wanted);
        if earlier != self.previewed {
            let page = self.diff();
            let document = &mut self.panes.documents[DIFF];
            if document.page.head != page.head {
                document.rewind();
            }
            document.show(page);
        }
    }

    fn subject(&self, _: &Context) -> Subject {
        let earlier =
            self.selected().filter(|(_, at)| *at > 0).map(|(history, at)| history.releases[at].digest.to_string());
        Subject { release: earlier, opens: None, ..Subject::rollout(self.seen.rollout()) }
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        let subject = self.subject(cx);
        let rollouts = [self.seen.rollout().clone()];
        let own = [(Command::Undo, "go back to this"), (Command::Start, "run this")].into_iter();
        let own = own.filter(|(command, _)| {
            subject.release.is_some() && offers::action(*command, &rollouts, &subject, cx).is_ok()
        });
        own.chain([
            (Command::Back, ""),
            (Command::NextPane, ""),
            (Command::Next, "next rollout"),
            (Command::Filter, ""),
        ])
        .collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        self.seen.draw_head(canvas, area, &Tab::History, cx)
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        let has_about = !self.panes.documents[ABOUT].tab.is_empty();
        let below = if has_about { Split::Tabs(vec![DIFF, ABOUT]) } else { Split::Pane(DIFF) };
        Split::over(list_height(self.rows.len() + 3, area), Split::Pane(MAIN), below)
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let columns = [
            Column::words("VERSION", 14),
            Column::new("REVISION"),
            Column::new("AGE"),
            Column::new(&format!("{}S", self.seen.rollout().kind.target_noun().to_uppercase())),
            Column::new("READY").optional(1),
            Column::words("CHANGED", 16).optional(2),
            Column::words("", 20),
        ];
        let empty = match &self.releases.history {
            None => "Reading…".to_owned(),
            Some(Err(problem)) => text::capitalized(&problem.cause),
            Some(Ok(_)) => "There is no release to show.".to_owned(),
        };
        table::draw(canvas, area, &mut self.panes.cursor, &columns, &empty, |at| {
            let Some((history, position)) = Self::release(&self.releases, &self.rows[at]) else {
                return TableRow::Cells(Vec::new());
            };
            let [number, age, targets, ready, version, changed, remarks] = wording::row(history, position, cx.now);
            TableRow::Cells(vec![version, number, age, targets, ready, changed, remarks])
        });
    }
}
