//! A saved copy of a hub. A plain JSON file is only indexed: its objects stay on disk until asked for.

mod head;
mod index;
mod paste;
mod yaml;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
};

use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use index::Index;
use serde_json::Value;

use super::{
    Freshness, Reader, Reply,
    items::{Piece, PieceOf, Splitter, SyntaxError},
};
use crate::api::{
    Change, Discovery, Failure, Key, Kind, NextStep, Problem, Provenance, Query, Record, Served, Time, command,
    next_step,
};

pub use index::{BEGINS_FIELD, KINDS_FIELD};

/// Anything but a plain JSON file is read into memory, so it has a limit.
const MAX_TEXT_BYTES: u64 = 512 << 20;

fn collect_again() -> NextStep {
    next_step![
        "collect whole objects with ",
        command!("rollscope dump > hub.json"),
        ", or with ",
        command!("kubectl get … -A -o yaml")
    ]
}

#[derive(Clone)]
pub struct Dump {
    index: Arc<Index>,
    is_dated: bool,
}

impl Dump {
    /// A file, a folder of them, or `-` for standard input.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let mut index = Index::default();
        if path == Path::new("-") {
            read_text(&mut index, "standard input", io::stdin().lock())?;
        } else if path.is_dir() {
            files_under(path)
                .map_err(|error| unreadable(path, &error))?
                .iter()
                .try_for_each(|file| read_file(&mut index, file))?;
        } else {
            read_file(&mut index, path)?;
        }
        Self::of(index, &if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() })
    }

    fn of(index: Index, name: &str) -> Result<Self, Problem> {
        if index.kinds().any(index::is_own) {
            return Ok(Self { is_dated: index.is_dated, index: Arc::new(index) });
        }
        let found = match index.foreign_objects {
            0 if index.has_list => "only an empty list, so check the context and the namespace",
            0 => {
                "no whole Kubernetes objects; tables, `kubectl describe` text and bare status blocks leave too much out"
            }
            _ => "no KubeFleet, Karmada or OpenKruise objects",
        };
        Err(Problem::new(format!("{name} holds {found}"), collect_again()))
    }

    /// The newest timestamp in it, which is as near as one can get to when it was taken.
    pub fn taken(&self) -> Option<Time> {
        self.index.newest
    }

    /// For when the user has said which moment it is.
    pub fn dated(self) -> Self {
        Self { is_dated: true, ..self }
    }

    pub fn select(&self, query: &Query) -> Result<Vec<Record>, Failure> {
        self.index.select(query)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(
        format!("cannot read {}: {error}", path.display()),
        "give --from a file, a folder of .yaml or .json files, or - for standard input",
    )
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        let hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        let wanted = path
            .extension()
            .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)));
        match kind {
            _ if hidden => {}
            kind if kind.is_dir() => files.extend(files_under(&path)?),
            _ if wanted => files.push(path),
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}

fn read_file(index: &mut Index, path: &Path) -> Result<(), Problem> {
    let open = || File::open(path).map_err(|error| unreadable(path, &error));
    let name = path.display().to_string();
    // A pipe can be read only once, and has no offsets to come back to.
    if path.is_file() {
        let mut indexed = Index::default();
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        match index_json(&mut indexed, open()?, path) {
            Ok(()) => {
                index.merge(indexed);
                return Ok(());
            }
            Err(what) if size > MAX_TEXT_BYTES => {
                return Err(Problem::new(
                    format!("{name} is over {} MiB and is not plain JSON: {what}", MAX_TEXT_BYTES >> 20),
                    collect_again(),
                ));
            }
            Err(_) => {}
        }
    }
    read_text(index, &name, open()?)
}

/// This thread cuts the file into objects while another indexes them.
fn index_json(index: &mut Index, file: File, path: &Path) -> Result<(), String> {
    let mut file = BufReader::with_capacity(1 << 18, file);
    let path = Arc::from(path);
    let (sender, receiver) = mpsc::sync_channel::<Vec<PieceOf<String>>>(2);
    let located = |broken: SyntaxError| format!("{} at byte {}", broken.what, broken.offset);
    thread::scope(move |scope| {
        scope.spawn(move || {
            receiver.into_iter().flatten().for_each(|piece| index.take(piece.map(String::as_str), Some(&path)))
        });
        let mut splitter = Splitter::default();
        loop {
            let chunk = file.fill_buf().map_err(|error| error.to_string())?;
            let mut pieces = Vec::new();
            let length = chunk.len();
            let mut take = |piece: Piece| pieces.push(piece.map(|json| (*json).to_owned()));
            match length {
                0 => std::mem::take(&mut splitter).finish(&mut take),
                _ => splitter.feed(chunk, &mut take),
            }
            .map_err(located)?;
            if sender.send(pieces).is_err() || length == 0 {
                return Ok(());
            }
            file.consume(length);
        }
    })
}

fn whole_text(name: &str, source: impl Read) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(Path::new(name), &error))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(Problem::new(
            format!("{name} is over {} MiB", MAX_TEXT_BYTES >> 20),
            "save it as a plain UTF-8 JSON file, which has no limit",
        ));
    }
    // This follows a byte order mark, such as the one of PowerShell's UTF-16.
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    match is_damaged.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten() {
        None => Ok(text.into_owned()),
        Some(offset) => Err(Problem::new(
            format!(
                "{name}, line {}: the text is not valid UTF-8, or UTF-16 with a byte order mark",
                line_at(text.as_bytes(), offset)
            ),
            next_step![
                "save it as UTF-8, unpack it if it is compressed, or take the dump again with ",
                command!("rollscope dump > hub.json")
            ],
        )),
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

fn read_text(index: &mut Index, name: &str, source: impl Read) -> Result<(), Problem> {
    for block in paste::blocks(&whole_text(name, source)?) {
        if paste::is_describe_output(block.text) {
            return Err(Problem::new(
                format!("{name} is the output of `kubectl describe`, which leaves too much out"),
                paste::instead_of_describe(block.text).map_or_else(collect_again, |get| {
                    next_step![
                        "get the object as YAML with ",
                        get,
                        ", or collect everything with ",
                        command!("rollscope dump > hub.json")
                    ]
                }),
            ));
        }
        let is_json = block.text.trim_start().starts_with(['{', '[']);
        // YAML's flow style starts like JSON, so try YAML if the text is not JSON.
        let read = if is_json {
            read_json(index, block.text).or_else(|json| yaml::read(index, block.text).map_err(|_| json))
        } else {
            yaml::read(index, block.text)
        };
        if let Err((line, what)) = read {
            let next = if block.text.contains("apiVersion") {
                next_step!["fix that line, or take the dump again with ", command!("rollscope dump > hub.json")]
            } else {
                collect_again()
            };
            return Err(Problem::new(format!("{name}, line {}: {what}", block.lines_before + line), next));
        }
    }
    if index.is_unfinished {
        return Err(Problem::new(
            format!("{name} is cut short: it lacks the last document of `rollscope dump`"),
            "copy the whole file, or take the dump again",
        ));
    }
    Ok(())
}

/// On failure, the line and what is wrong there.
fn read_json(index: &mut Index, text: &str) -> Result<(), (usize, String)> {
    let mut splitter = Splitter::default();
    let mut take = |piece: Piece| index.take(piece, None);
    let fed = text.as_bytes().chunks(1 << 18).try_for_each(|chunk| splitter.feed(chunk, &mut take));
    fed.and_then(|()| splitter.finish(&mut take))
        .map_err(|broken| (line_at(text.trim_end().as_bytes(), broken.offset as usize), broken.what))
}

impl Reader for Dump {
    fn list<'a>(&'a self, query: &'a Query, _: Freshness) -> Reply<'a, Vec<Record>> {
        async move { self.select(query) }.boxed()
    }

    fn watch(&self, query: Query) -> BoxStream<'static, Change> {
        let dump = self.clone();
        // A large kind takes seconds to read, and the runtime's timers and signals must go on meanwhile.
        let listing = async move {
            let read = tokio::task::spawn_blocking(move || dump.select(&query)).await;
            read.unwrap_or_else(|error| Err(Failure::Unreachable(error.to_string())))
                .map_or_else(Change::Interrupted, Change::Listed)
        };
        stream::once(listing).chain(stream::pending()).boxed()
    }

    fn get<'a>(&'a self, kind: Kind, key: &'a Key) -> Reply<'a, Option<Value>> {
        async move { Ok(self.select(&Query::one(kind, key).full())?.first().and_then(Record::body)) }.boxed()
    }

    fn discover(&self) -> Reply<'_, Discovery> {
        let served = self.index.kinds().map(|kind| Served { kind, preferred: true, watchable: true }).collect();
        // What a dump leaves out cannot be told from what does not exist.
        async move { Ok(Discovery { served, incomplete: vec!["whatever the dump leaves out".into()] }) }.boxed()
    }

    fn provenance(&self) -> Provenance {
        if self.is_dated { Provenance::File } else { Provenance::UndatedFile }
    }

    fn probe(&self) -> Reply<'_, ()> {
        async { Ok(()) }.boxed()
    }
}

#[cfg(test)]
mod tests;
