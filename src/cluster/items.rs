//! Cuts a stream of JSON into objects as it arrives, so that a large list is never held whole.

use serde_json::{Deserializer, value::RawValue};

use crate::api::secrets;

/// A list may have any size, since only one of its items is held at a time.
const MAX_VALUE_BYTES: usize = 64 << 20;

pub type Piece<'a> = PieceOf<&'a str>;

pub enum PieceOf<Text> {
    /// An element of a bare array, or of the `items` of the list that the next `Document` ends.
    Item { json: Text, offset: u64, in_list: bool },
    /// The end of a top-level object. If it was a list, its `items` are left out.
    Document { json: Text, is_list: bool },
}

impl<Text> PieceOf<Text> {
    pub fn map<'a, Other>(&'a self, convert: impl FnOnce(&'a Text) -> Other) -> PieceOf<Other> {
        match *self {
            Self::Item { ref json, offset, in_list } => PieceOf::Item { json: convert(json), offset, in_list },
            Self::Document { ref json, is_list } => PieceOf::Document { json: convert(json), is_list },
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub offset: u64,
    pub what: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    Between,
    Fields,
    ListItems,
    ArrayItems,
}

#[derive(Debug, Default)]
pub struct Splitter {
    pending: Vec<u8>,
    /// Where `pending` starts in the stream.
    offset: u64,
    /// An unfinished value is parsed again only once this much is pending, to keep the cost linear.
    retry_at: usize,
    place: Place,
    fields: String,
    is_list: bool,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], emit: &mut impl FnMut(Piece)) -> Result<(), SyntaxError> {
        self.pending.extend_from_slice(chunk);
        if self.pending.len() < self.retry_at { Ok(()) } else { self.drain(emit) }
    }

    pub fn finish(mut self, emit: &mut impl FnMut(Piece)) -> Result<(), SyntaxError> {
        self.drain(emit)?;
        if self.place == Place::Between && self.pending.is_empty() {
            return Ok(());
        }
        Err(SyntaxError {
            offset: self.offset + self.pending.len() as u64,
            what: "the JSON stops in the middle of a value".to_owned(),
        })
    }

    fn drain(&mut self, emit: &mut impl FnMut(Piece)) -> Result<(), SyntaxError> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut at = 0;
        while let Some(next) = self.advance(&pending, at, emit)? {
            at = next;
        }
        pending.drain(..at);
        self.offset += at as u64;
        self.retry_at = pending.len() * 2;
        self.pending = pending;
        if self.pending.len().max(self.fields.len()) > MAX_VALUE_BYTES {
            return Err(self
                .broken(0, &format!("one object is over {} MiB, which no API server stores", MAX_VALUE_BYTES >> 20)));
        }
        Ok(())
    }

    /// Takes one token or value at `at`, or gives `None` if it has not all arrived.
    fn advance(&mut self, bytes: &[u8], at: usize, emit: &mut impl FnMut(Piece)) -> Result<Option<usize>, SyntaxError> {
        let Some(byte) = bytes.get(at) else { return Ok(None) };
        self.place = match (self.place, byte) {
            (place, b' ' | b'\n' | b'\r' | b'\t' | b',') => place,
            (Place::Between, b'{') | (Place::ListItems, b']') => Place::Fields,
            (Place::Between, b'[') => Place::ArrayItems,
            (Place::ArrayItems, b']') => Place::Between,
            (Place::Fields, b'}') => {
                emit(Piece::Document {
                    json: &format!("{{{}}}", std::mem::take(&mut self.fields)),
                    is_list: std::mem::take(&mut self.is_list),
                });
                Place::Between
            }
            (Place::Fields, b'"') => return self.field(bytes, at),
            (Place::ListItems | Place::ArrayItems, _) => {
                let Some((json, end)) = self.value(bytes, at)? else { return Ok(None) };
                emit(Piece::Item { json, offset: self.offset + at as u64, in_list: self.is_list });
                return Ok(Some(end));
            }
            (Place::Between, _) => return Err(self.broken(at, "expected a JSON object or array")),
            (Place::Fields, _) => return Err(self.broken(at, "expected a quoted key")),
        };
        Ok(Some(at + 1))
    }

    fn field(&mut self, bytes: &[u8], at: usize) -> Result<Option<usize>, SyntaxError> {
        let solid = |from: usize| (from..bytes.len()).find(|index| !bytes[*index].is_ascii_whitespace());
        let Some((key, end)) = self.value(bytes, at)? else { return Ok(None) };
        let Some(colon) = solid(end) else { return Ok(None) };
        if bytes[colon] != b':' {
            return Err(self.broken(colon, "expected `:`"));
        }
        let Some(start) = solid(colon + 1) else { return Ok(None) };
        if key == "\"items\"" && bytes[start] == b'[' {
            self.is_list = true;
            self.place = Place::ListItems;
            return Ok(Some(start + 1));
        }
        let Some((value, end)) = self.value(bytes, start)? else { return Ok(None) };
        self.fields.extend([if self.fields.is_empty() { "" } else { "," }, key, ":", value]);
        Ok(Some(end))
    }

    fn value<'a>(&self, bytes: &'a [u8], at: usize) -> Result<Option<(&'a str, usize)>, SyntaxError> {
        let rest = &bytes[at..];
        let mut values = Deserializer::from_slice(rest).into_iter::<&RawValue>();
        match values.next() {
            // A number at the very end may have more digits to come.
            Some(Ok(value)) => Ok(Some((value.get(), at + values.byte_offset())).filter(|(_, end)| *end < bytes.len())),
            None => Ok(None),
            Some(Err(error)) => {
                let line_start: usize = rest
                    .split_inclusive(|byte| *byte == b'\n')
                    .take(error.line().saturating_sub(1))
                    .map(<[u8]>::len)
                    .sum();
                let reached = line_start + error.column();
                if error.is_eof() || reached >= rest.len() {
                    return Ok(None);
                }
                Err(self.broken(at + reached.saturating_sub(1), &secrets::describe_json_error(&error)))
            }
        }
    }

    fn broken(&self, at: usize, what: &str) -> SyntaxError {
        SyntaxError { offset: self.offset + at as u64, what: what.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, chunk: usize) -> Result<Vec<String>, SyntaxError> {
        let mut pieces = Vec::new();
        let mut emit = |piece: Piece| {
            pieces.push(match piece {
                Piece::Item { json, offset, .. } => format!("{offset} {json}"),
                Piece::Document { json, is_list } => format!("{is_list} {json}"),
            })
        };
        let mut splitter = Splitter::default();
        text.as_bytes().chunks(chunk).try_for_each(|bytes| splitter.feed(bytes, &mut emit))?;
        splitter.finish(&mut emit)?;
        Ok(pieces)
    }

    #[test]
    fn the_pieces_do_not_depend_on_where_the_chunks_end() {
        let text = r#"{"n":-1.5e3,"items":[{"a":"]é"}, {"b":[-2.5]}],"z":true} [{"c":1}] {"d":null}"#;
        let expected = [
            r#"21 {"a":"]é"}"#,
            r#"34 {"b":[-2.5]}"#,
            r#"true {"n":-1.5e3,"z":true}"#,
            r#"59 {"c":1}"#,
            r#"false {"d":null}"#,
        ];
        for chunk in 1..=text.len() {
            assert_eq!(split(text, chunk).unwrap(), expected, "chunks of {chunk}");
        }
    }

    #[test]
    fn damage_is_located() {
        assert_eq!(split("{\"items\":[{\"a\":\n oops}]}", 100).unwrap_err().offset, 17);
        assert!(split("{\"items\":[{\"a\":1}", 100).unwrap_err().what.contains("stops in the middle"));
    }
}
