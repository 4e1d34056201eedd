//! Writes a recording. Each event reaches the file whole and at once, so a crash loses none before it.

use std::io::{self, Write};

use super::{
    file::{Tag, chunk_head, header},
    snapshot::{self, Snapshot},
};
use crate::api::{Change, Kind, Time};

/// A seek replays the events since the last keyframe, so keyframes recur, but no more often than this.
const FEWEST_BYTES_BETWEEN_KEYFRAMES: usize = 4 << 20;

pub struct Recorder<W> {
    file: W,
    snapshot: Snapshot,
    /// `None` until the first keyframe.
    encoder: Option<zstd::Encoder<'static, Vec<u8>>>,
    until_keyframe: usize,
    pub events: usize,
}

impl<W: Write> Recorder<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(header().as_bytes())?;
        Ok(Self { file, snapshot: Snapshot::default(), encoder: None, until_keyframe: 0, events: 0 })
    }

    pub fn has_begun(&self) -> bool {
        self.encoder.is_some()
    }

    /// Before the first keyframe, an event only updates the snapshot and is not written.
    pub fn record(&mut self, kind: Kind, change: &Change, now: Time) -> io::Result<()> {
        let lines = snapshot::lines(kind, change);
        for line in lines.lines() {
            self.snapshot.apply(line);
        }
        if !self.has_begun() {
            return Ok(());
        }
        self.write(Tag::Event, &lines, now)?;
        self.events += 1;
        self.until_keyframe = self.until_keyframe.saturating_sub(lines.len());
        if self.until_keyframe == 0 { self.keyframe(now) } else { Ok(()) }
    }

    pub fn keyframe(&mut self, now: Time) -> io::Result<()> {
        let lines = self.snapshot.keyframe();
        self.encoder = Some(zstd::Encoder::new(Vec::new(), 3)?);
        self.until_keyframe = FEWEST_BYTES_BETWEEN_KEYFRAMES.max(lines.len() / 2);
        self.write(Tag::Keyframe, &lines, now)
    }

    pub fn tick(&mut self, now: Time) -> io::Result<()> {
        self.write(Tag::Tick, "", now)
    }

    fn write(&mut self, tag: Tag, lines: &str, now: Time) -> io::Result<()> {
        let Some(encoder) = &mut self.encoder else { return Ok(()) };
        if tag != Tag::Tick {
            encoder.write_all(lines.as_bytes())?;
            encoder.flush()?;
        }
        let packed = std::mem::take(encoder.get_mut());
        let length = |bytes: usize| {
            u32::try_from(bytes).map_err(|_| io::Error::other("the hub is over 4 GiB; record one namespace or rollout"))
        };
        self.file.write_all(&[chunk_head(tag, now, length(packed.len())?, length(lines.len())?), packed].concat())
    }
}
