//! The container: a header line, then chunks that each hold one whole event or keyframe.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use chrono::DateTime;

use crate::api::{NextStep, Problem, Time, command, next_step};

const MAGIC: &str = "rollscope recording ";
const VERSION: u32 = 1;
const HEAD_BYTES: usize = 17;
/// Limits on what a chunk may claim to expand to, checked before anything is expanded.
const MAX_SEGMENT_BYTES: u64 = 4 << 30;
const ANY_RATIO_BELOW: u64 = 8 << 20;
const MAX_RATIO: u64 = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Tag {
    /// A snapshot of every object. It starts a new zstd frame, which the events after it continue.
    Keyframe = b'K',
    Event = b'E',
    /// Says that the recorder was still running.
    Tick = b'T',
}

pub fn header() -> String {
    format!("{MAGIC}{VERSION}\n")
}

pub fn chunk_head(tag: Tag, at: Time, packed: u32, unpacked: u32) -> Vec<u8> {
    [&[tag as u8][..], &at.timestamp_millis().to_be_bytes(), &packed.to_be_bytes(), &unpacked.to_be_bytes()].concat()
}

pub fn is_recording(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == MAGIC.as_bytes()
}

#[derive(Debug, Clone, Copy)]
pub struct Chunk {
    pub tag: Tag,
    pub at: Time,
    offset: u64,
    packed: u32,
    unpacked: u32,
}

/// Where every whole chunk is. What follows the last of them was cut short by a crash.
pub struct Contents {
    path: PathBuf,
    pub chunks: Vec<Chunk>,
    pub end: Time,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let refuse = |what: String, next: NextStep| Problem::new(format!("{} {what}", path.display()), next);
        let unreadable = |error: io::Error| {
            refuse(
                format!("cannot be read: {error}"),
                next_step!["give the path of a file made by ", command!("rollscope record")],
            )
        };
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        let size = file.get_ref().metadata().map_err(unreadable)?.len();
        let mut line = Vec::new();
        let mut offset = file.by_ref().take(64).read_until(b'\n', &mut line).map_err(unreadable)? as u64;
        match String::from_utf8_lossy(&line)
            .strip_prefix(MAGIC)
            .and_then(|version| version.trim_end().parse::<u32>().ok())
        {
            Some(VERSION) => {}
            Some(version) => {
                return Err(refuse(
                    format!("is in format {version}, and this rollscope reads format {VERSION}"),
                    "upgrade rollscope".into(),
                ));
            }
            None => {
                return Err(refuse(
                    "is not a recording".to_owned(),
                    next_step!["make one with ", command!("rollscope record FILE"), ", or open a dump with --from"],
                ));
            }
        }
        let (mut chunks, mut end, mut segment) = (Vec::new(), None, 0);
        while let Some(mut chunk) =
            next_chunk(&mut file, offset).filter(|chunk| chunk.offset + u64::from(chunk.packed) <= size)
        {
            let (packed, unpacked) = (u64::from(chunk.packed), u64::from(chunk.unpacked));
            segment = if chunk.tag == Tag::Keyframe { unpacked } else { segment + unpacked };
            if segment > MAX_SEGMENT_BYTES || unpacked > ANY_RATIO_BELOW.max(packed * MAX_RATIO) {
                return Err(refuse(
                    format!("expands far more than any recording does, at byte {offset}"),
                    "it is damaged or was not made by rollscope; get another copy".into(),
                ));
            }
            offset = chunk.offset + packed;
            chunk.at = chunk.at.max(end.unwrap_or(chunk.at));
            end = Some(chunk.at);
            if chunk.tag != Tag::Tick {
                chunks.push(chunk);
            }
        }
        match (chunks.first(), end) {
            (Some(Chunk { tag: Tag::Keyframe, .. }), Some(end)) => Ok(Self { path: path.to_owned(), chunks, end }),
            _ => Err(refuse(
                "ends before its first whole picture of the hub".to_owned(),
                "record again, and wait for `Recording` to be printed".into(),
            )),
        }
    }

    /// The chunks from the keyframe at `start` to the next.
    pub fn segment(&self, start: usize) -> io::Result<Segment> {
        let chunks = self.chunks[start..]
            .iter()
            .enumerate()
            .take_while(|(position, chunk)| *position == 0 || chunk.tag != Tag::Keyframe)
            .map(|(_, chunk)| *chunk);
        let chunks: VecDeque<_> = chunks.collect();
        let payloads =
            Payloads { file: BufReader::new(File::open(&self.path)?), at: None, chunks: chunks.clone(), left: 0 };
        Ok(Segment { text: BufReader::with_capacity(1 << 17, zstd::Decoder::new(payloads)?), chunks })
    }
}

fn next_chunk(file: &mut BufReader<File>, offset: u64) -> Option<Chunk> {
    let mut head = [0; HEAD_BYTES];
    file.read_exact(&mut head).ok()?;
    let tag = [Tag::Keyframe, Tag::Event, Tag::Tick].into_iter().find(|tag| *tag as u8 == head[0])?;
    let at = DateTime::from_timestamp_millis(i64::from_be_bytes(head[1..9].try_into().ok()?))
        .filter(|at| (0..1 << 33).contains(&at.timestamp()))?;
    let (packed, unpacked) =
        (u32::from_be_bytes(head[9..13].try_into().ok()?), u32::from_be_bytes(head[13..].try_into().ok()?));
    file.seek_relative(packed.into()).ok()?;
    Some(Chunk { tag, at, offset: offset + HEAD_BYTES as u64, packed, unpacked })
}

/// A segment's compressed bytes, without the chunk heads between them.
struct Payloads {
    file: BufReader<File>,
    at: Option<u64>,
    chunks: VecDeque<Chunk>,
    left: u64,
}

impl Read for Payloads {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            let Some(chunk) = self.chunks.pop_front() else { return Ok(0) };
            match self.at {
                Some(at) => self.file.seek_relative((chunk.offset - at) as i64)?,
                None => drop(self.file.seek(SeekFrom::Start(chunk.offset))?),
            }
            (self.left, self.at) = (chunk.packed.into(), Some(chunk.offset + u64::from(chunk.packed)));
        }
        let read = self.file.by_ref().take(self.left).read(buffer)?;
        self.left -= read as u64;
        Ok(read)
    }
}

pub struct Segment {
    text: BufReader<zstd::Decoder<'static, BufReader<Payloads>>>,
    chunks: VecDeque<Chunk>,
}

impl Segment {
    /// Hands over each line of the next chunk.
    pub fn next_chunk(&mut self, mut each: impl FnMut(&str)) -> io::Result<()> {
        const LONGEST_LINE: u64 = 16 << 20;
        let mut left = self.chunks.pop_front().map_or(0, |chunk| u64::from(chunk.unpacked));
        let mut line = String::new();
        while left > 0 {
            line.clear();
            left -= self.text.by_ref().take(left.min(LONGEST_LINE)).read_line(&mut line)? as u64;
            each(line.strip_suffix('\n').ok_or_else(|| io::Error::other("a line is cut short or too long"))?);
        }
        Ok(())
    }
}
