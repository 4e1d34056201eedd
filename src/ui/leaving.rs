//! What takes the user out of the dashboard: quitting, their own commands, and saving a screen.

use std::{fs, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use ratatui::buffer::Buffer;

use super::{App, Exit, background::TaskResult, launch::Launch, place::Place, popups::Popup};
use crate::{
    api::{Problem, secrets},
    page::{Line, Tone, yaml},
};

impl App {
    /// Asks first if that would end something.
    pub(super) fn leave(&mut self, exit: Exit) -> Option<Exit> {
        if self.acting.running().next().is_none() {
            return Some(exit);
        }
        self.prompt = None;
        self.popup = Some(Popup::leave(exit, self.acting.running()));
        None
    }

    pub(super) fn run_own(&mut self, index: usize) {
        let subject = self.subject();
        let Some(command) = self.dashboard.keymap.own.get(index).cloned() else { return };
        let mut launch = match self.context().launch(&command, &subject) {
            Ok(launch) => launch,
            Err(why) => return self.say(Line::of(Tone::Warning, format!("{} cannot be run: {why}.", command.name))),
        };
        let manifest = self.screen().0.manifest();
        let reader = self.dashboard.observer.reader();
        let Some((kind, key)) = subject.object.filter(|_| command.input.is_some()) else {
            return self.offer_launch(launch);
        };
        self.acting.in_background(async move {
            let object = match manifest {
                Some(manifest) => Ok(manifest),
                None => reader
                    .get(kind, &key)
                    .await
                    .map_err(|failure| failure.to_string())
                    .and_then(|found| found.ok_or("it is gone".to_owned())),
            };
            let unread = |why| Problem::new(format!("cannot read {kind} {key}: {why}"), "select another row");
            TaskResult::Launch(object.map_err(unread).map(|object| {
                launch.input = Some(yaml::to_string(&secrets::masked(object)));
                launch
            }))
        });
    }

    pub(super) fn offer_launch(&mut self, launch: Launch) {
        if self.dashboard.keymap.own.iter().any(|command| command.name == launch.name && command.writes) {
            self.popup = Some(Popup::launch(launch, &self.context()));
        } else {
            self.launch = Some(launch);
        }
    }

    /// A document is saved whole, and any other screen as it was drawn.
    pub(super) fn save(&mut self, frame: &Buffer) {
        let rows = frame.content.chunks(frame.area.width.max(1).into());
        let drawn =
            rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n");
        let text = self.screen().0.panes().focused().map_or_else(|| drawn.collect(), |document| document.whole_text());
        let ending = match self.place() {
            Place::Log(..) => "log",
            Place::Report(_) => "md",
            _ => "txt",
        };
        let subject = self.place().rollout().map_or("screen".to_owned(), |rollout| rollout.key.name.to_string());
        let stem = format!("{}-{subject}-{}", self.dashboard.name, chrono::Utc::now().format("%Y%m%d-%H%M%S%3f"));
        let name = format!("{}.{ending}", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let Some(folder) = self.dashboard.saves.clone() else {
            return self.complain(&Problem::new("there is no home folder to save in", "set HOME or XDG_STATE_HOME"));
        };
        let write = |path: PathBuf| {
            fs::create_dir_all(&folder)?;
            fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
            std::io::Result::Ok(path)
        };
        match write(folder.join(name)) {
            Ok(path) => self.tell(Line::plain(format!("Saved as {}", path.display()))),
            Err(error) => self.complain(&Problem::new(
                format!("cannot save in {}: {error}", folder.display()),
                "set XDG_STATE_HOME to a folder that you can write",
            )),
        }
    }
}
