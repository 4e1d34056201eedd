//! Writes a recording. Each event reaches the file whole and at once, so a crash loses none before it.

use std::io::{self, Write};

use super::{
    file::{Tag, chunk_head, header, time_line},
    snapshot::{self, Snapshot},
};
use crate::{
    api::{Change, Kind, Time},
    cluster::Saver,
};

/// A seek replays the events since the last keyframe, so keyframes recur, but no more often than this.
const FEWEST_BYTES_BETWEEN_KEYFRAMES: usize = 4 << 20;

pub struct Recorder<W> {
    file: W,
    snapshot: Snapshot,
    saver: Saver,
    has_begun: bool,
    /// The frame that is open.
    encoder: Option<zstd::Encoder<'static, Vec<u8>>>,
    until_keyframe: usize,
    pub events: usize,
}

impl<W: Write> Recorder<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(header().as_bytes())?;
        Ok(Self {
            file,
            snapshot: Snapshot::default(),
            saver: Saver::new()?,
            has_begun: false,
            encoder: None,
            until_keyframe: 0,
            events: 0,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Before the first keyframe, an event only updates the snapshot and is not written.
    pub fn record(&mut self, kind: Kind, change: &Change, now: Time) -> io::Result<()> {
        let lines = snapshot::lines(kind, change, &mut self.saver);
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
        if !self.has_begun {
            self.snapshot.mask_refusals_again(&mut self.saver);
        }
        let lines = self.snapshot.keyframe();
        self.seal(now)?;
        self.has_begun = true;
        self.until_keyframe = FEWEST_BYTES_BETWEEN_KEYFRAMES.max(lines.len() / 2);
        self.write(Tag::Keyframe, &lines, now)?;
        self.seal(now)
    }

    /// Also puts a checksum on what was written since the last tick.
    pub fn tick(&mut self, now: Time) -> io::Result<()> {
        self.seal(now)?;
        if self.has_begun { self.append(Tag::Tick, now, &now.timestamp_millis().to_be_bytes(), 0) } else { Ok(()) }
    }

    fn seal(&mut self, now: Time) -> io::Result<()> {
        self.encoder.take().map_or(Ok(()), |encoder| self.append(Tag::Event, now, &encoder.finish()?, 0))
    }

    fn write(&mut self, tag: Tag, lines: &str, now: Time) -> io::Result<()> {
        let mut encoder = self.encoder.take().map_or_else(new_frame, Ok)?;
        let first = time_line(now);
        [&first, lines].into_iter().try_for_each(|text| encoder.write_all(text.as_bytes()))?;
        encoder.flush()?;
        let packed = std::mem::take(self.encoder.insert(encoder).get_mut());
        self.append(tag, now, &packed, first.len() + lines.len())
    }

    fn append(&mut self, tag: Tag, now: Time, packed: &[u8], unpacked: usize) -> io::Result<()> {
        let length = |bytes: usize| {
            u32::try_from(bytes).map_err(|_| io::Error::other("the hub is over 4 GiB; record one namespace or rollout"))
        };
        self.file.write_all(&[&chunk_head(tag, now, length(packed.len())?, length(unpacked)?), packed].concat())
    }
}

fn new_frame() -> io::Result<zstd::Encoder<'static, Vec<u8>>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 3)?;
    encoder.include_checksum(true)?;
    Ok(encoder)
}
