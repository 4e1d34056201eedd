//! The container: a header line, then chunks that each hold one whole event or keyframe.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use chrono::DateTime;

use crate::api::{NextStep, Problem, Time, command, next_step, time};

const MAGIC: &str = "rollscope recording ";
const VERSION: u32 = 1;
pub const SILENCE_SECONDS: i64 = 30;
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

/// The first line of a payload repeats its chunk's time, so that the checksum covers that too.
pub fn time_line(at: Time) -> String {
    format!("at\t{}\n", at.timestamp_millis())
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

impl Chunk {
    /// An event with no content ends a zstd frame, and holds its checksum.
    fn is_seal(&self) -> bool {
        self.tag == Tag::Event && self.unpacked == 0
    }

    pub fn is_event(&self) -> bool {
        self.tag == Tag::Event && !self.is_seal()
    }

    fn start(&self) -> u64 {
        self.offset - HEAD_BYTES as u64
    }
}

/// Where every sound chunk is.
pub struct Contents {
    path: PathBuf,
    /// Without the ticks.
    pub chunks: Vec<Chunk>,
    pub end: Time,
    /// The periods in which the recorder wrote nothing, although it writes every few seconds while it runs.
    pub silences: Vec<(Time, Time)>,
    /// The byte from which the file is cut short or damaged, and is not read.
    pub damage: Option<u64>,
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
        let mut chunks = Vec::<Chunk>::new();
        let mut segment = 0;
        while let Some(chunk) =
            next_chunk(&mut file, offset).filter(|chunk| chunk.offset + u64::from(chunk.packed) <= size)
        {
            let packed = u64::from(chunk.packed);
            let unpacked = u64::from(chunk.unpacked);
            segment = if chunk.tag == Tag::Keyframe { unpacked } else { segment + unpacked };
            if segment > MAX_SEGMENT_BYTES || unpacked > ANY_RATIO_BELOW.max(packed * MAX_RATIO) {
                if !chunks.is_empty() {
                    break;
                }
                return Err(refuse(
                    format!("expands far more than any recording does, at byte {offset}"),
                    "it is damaged or was not made by rollscope; get another copy".into(),
                ));
            }
            offset = chunk.offset + packed;
            chunks.push(chunk);
        }
        let damage = first_damage(path, &chunks).map_err(unreadable)?.or(Some(offset).filter(|offset| *offset < size));
        chunks.retain(|chunk| damage.is_none_or(|damage| chunk.offset < damage));
        let mut end = None;
        let mut silences = Vec::new();
        for chunk in &mut chunks {
            chunk.at = chunk.at.max(end.unwrap_or(chunk.at));
            silences.extend(
                end.replace(chunk.at)
                    .filter(|last| chunk.at > time::after(*last, SILENCE_SECONDS))
                    .map(|last| (last, chunk.at)),
            );
        }
        chunks.retain(|chunk| chunk.tag != Tag::Tick);
        match (chunks.first(), end) {
            (Some(Chunk { tag: Tag::Keyframe, .. }), Some(end)) => {
                Ok(Self { path: path.to_owned(), chunks, end, silences, damage })
            }
            _ => Err(refuse(
                "is cut short or damaged within its first picture of the hub".to_owned(),
                "get another copy, or record again and wait for `Recording` to be printed".into(),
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
        Segment::open(&self.path, chunks.collect())
    }
}

/// Reads every frame once. A frame that has its checksum counts whole or not at all.
fn first_damage(path: &Path, chunks: &[Chunk]) -> io::Result<Option<u64>> {
    let packed: Vec<_> = chunks.iter().filter(|chunk| chunk.tag != Tag::Tick).copied().collect();
    for frame in packed.chunk_by(|before, next| !before.is_seal() && next.tag != Tag::Keyframe) {
        let mut segment = Segment::open(path, frame.iter().copied().collect())?;
        let is_sealed = frame.last().is_some_and(Chunk::is_seal);
        let mut is_sound = |chunk: &&Chunk| {
            let mut is_on_time = true;
            let read = segment
                .next_chunk(|line| is_on_time &= !line.starts_with("at\t") || line == time_line(chunk.at).trim_end());
            read.is_ok() && is_on_time
        };
        let broken = frame.iter().find(|chunk| !is_sound(chunk));
        if is_sealed && (broken.is_some() || !segment.text.fill_buf().is_ok_and(<[u8]>::is_empty)) {
            return Ok(Some(frame[0].start()));
        } else if let Some(broken) = broken {
            return Ok(Some(broken.start()));
        }
    }
    Ok(None)
}

fn next_chunk(file: &mut BufReader<File>, offset: u64) -> Option<Chunk> {
    let mut head = [0; HEAD_BYTES];
    file.read_exact(&mut head).ok()?;
    let tag = [Tag::Keyframe, Tag::Event, Tag::Tick].into_iter().find(|tag| *tag as u8 == head[0])?;
    let at = DateTime::from_timestamp_millis(i64::from_be_bytes(head[1..9].try_into().ok()?))
        .filter(|at| (0..1 << 33).contains(&at.timestamp()))?;
    let packed = u32::from_be_bytes(head[9..13].try_into().ok()?);
    let unpacked = u32::from_be_bytes(head[13..].try_into().ok()?);
    // Ticks and seals have no content to check their time by, so a tick repeats it, and a seal's is not used.
    if tag == Tag::Tick && packed > 0 {
        let mut repeated = [0; 8];
        file.read_exact(&mut repeated).ok().filter(|()| packed == 8 && repeated == head[1..9])?;
    } else {
        file.seek_relative(packed.into()).ok()?;
    }
    let at = if tag == Tag::Event && unpacked == 0 { Time::UNIX_EPOCH } else { at };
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
            self.left = chunk.packed.into();
            self.at = Some(chunk.offset + u64::from(chunk.packed));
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
    fn open(path: &Path, chunks: VecDeque<Chunk>) -> io::Result<Self> {
        let payloads = Payloads { file: BufReader::new(File::open(path)?), at: None, chunks: chunks.clone(), left: 0 };
        Ok(Self { text: BufReader::with_capacity(1 << 17, zstd::Decoder::new(payloads)?), chunks })
    }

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
