//! One thread's walk through some JSON texts.

use arrow_array::ArrayRef;
use jiter::{Jiter, NumberAny, NumberInt, Peek};

use super::Request;
use super::column::Column;
use super::paths::{Paths, ROOT};

/// As `Pulled`, for one run of texts. Each column stands after its field.
#[derive(Default)]
pub struct Piece {
    pub count: usize,
    pub taken: Vec<usize>,
    pub others: Vec<(usize, Vec<u8>)>,
    pub columns: Vec<(usize, ArrayRef)>,
    pub unasked: Vec<String>,
}

pub struct Puller<'a> {
    request: &'a Request,
    paths: Paths<'a>,
    columns: Vec<Column>,
    piece: Piece,
}

impl<'a> Puller<'a> {
    pub fn new(request: &'a Request, texts: usize) -> Self {
        let columns = request.fields.iter().map(|_| Column::new(texts)).collect();
        Self { request, paths: Paths::new(&request.fields), columns, piece: Piece::default() }
    }

    pub fn add(&mut self, text: &[u8]) {
        let index = self.piece.count;
        self.piece.count += 1;
        if text.trim_ascii_start().is_empty() {
            return;
        }
        if self.record(text).is_some() {
            self.piece.taken.push(index);
        } else {
            self.columns.iter_mut().for_each(|column| column.truncate(self.piece.taken.len()));
            self.piece.others.push((index, text.to_vec()));
        }
    }

    pub fn finish(mut self) -> Piece {
        let rows = self.piece.taken.len();
        for node in self.paths.nodes.into_iter().filter(|node| node.holds_value) {
            match node.field {
                Some(field) => {
                    let arrays = std::mem::take(&mut self.columns[field]).finish(rows);
                    self.piece.columns.extend(arrays.into_iter().map(|array| (field, array)));
                }
                None => self.piece.unasked.push(node.path),
            }
        }
        self.piece
    }

    fn record(&mut self, mut text: &[u8]) -> Option<()> {
        let fields = self.object(&mut text, ROOT, 1)?;
        Jiter::new(text).finish().ok()?;
        (fields >= self.request.fewest_fields).then_some(())
    }

    /// Takes an object off the text, and returns how many of the fields it has.
    ///
    /// None means that it is invalid. A list does not count, as it may hold the records.
    fn object(&mut self, text: &mut &[u8], parent: usize, depth: usize) -> Option<usize> {
        (depth <= self.request.max_depth).then_some(())?;
        let (mut fields, mut at) = (0, self.paths.next_key(text, parent, ROOT)?);
        while at != ROOT {
            if let Some(plain) = plain_string(text) {
                let node = &mut self.paths.nodes[at];
                node.holds_value = true;
                if let Some(field) = node.field {
                    let (row, column) = self.cell(field);
                    column.set_text(row, plain)?;
                    fields += 1;
                }
            } else {
                fields += self.member(text, at, depth)?;
            }
            at = self.paths.next_key(text, parent, at)?;
        }
        Some(fields)
    }

    /// Takes the value of any key off the text, and returns how many of the fields it has.
    fn member(&mut self, text: &mut &[u8], at: usize, depth: usize) -> Option<usize> {
        let mut json = Jiter::new(text);
        let peek = json.peek().ok()?;
        if peek == Peek::Object {
            return self.object(text, at, depth + 1);
        }
        let node = &mut self.paths.nodes[at];
        node.holds_value = true;
        let (field, levels_left) = (node.field, self.request.max_depth - depth);
        if field.is_none_or(|field| self.value(&mut json, peek, field).is_none()) {
            json = Jiter::new(text);
            let peek = json.peek().ok()?;
            let start = json.current_index();
            skip(&mut json, peek, levels_left)?;
            if let Some(field) = field {
                let written = str::from_utf8(json.slice_to_current(start)).ok()?;
                self.columns[field].set_text(self.piece.taken.len(), written)?;
            }
        }
        *text = &text[json.current_index()..];
        Some(usize::from(field.is_some() && peek != Peek::Array))
    }

    /// Returns the row and the column to write to. The last of a repeated key wins, as in Python.
    #[inline]
    fn cell(&mut self, field: usize) -> (usize, &mut Column) {
        let (row, column) = (self.piece.taken.len(), &mut self.columns[field]);
        if std::mem::replace(&mut column.seen_in, self.piece.count) == self.piece.count {
            column.truncate(row);
        }
        (row, column)
    }

    /// Returns None for a list and for a number beyond 64 bits, which are kept as they are written.
    #[inline]
    fn value(&mut self, json: &mut Jiter, peek: Peek, field: usize) -> Option<()> {
        let (row, column) = self.cell(field);
        match peek {
            Peek::String => column.set_text(row, json.known_str().ok()?)?,
            Peek::Null => column.nulls.set(row, json.known_null().ok()?),
            Peek::True | Peek::False => column.flags.set(row, json.known_bool(peek).ok()?),
            _ => match json.known_number(peek).ok()? {
                NumberAny::Int(NumberInt::Int(integer)) => column.integers.set(row, integer),
                NumberAny::Float(float) if float.is_finite() => column.floats.set(row, float),
                NumberAny::Float(_) => return None,
            },
        }
        Some(())
    }
}

/// Takes a string of printable ASCII without escapes off the text, if one comes next.
///
/// Nearly all values are such. It tests eight bytes at a time within a word (SWAR).
#[inline(always)]
fn plain_string<'a>(text: &mut &'a [u8]) -> Option<&'a str> {
    const ONES: u64 = u64::MAX / 0xff;
    // The top bit marks the first byte that is below the limit, and none before it.
    let below = |word: u64, limit: u8| word.wrapping_sub(u64::from(limit) * ONES) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (u64::from(byte) * ONES), 1);
    let body = text.strip_prefix(b" ").unwrap_or(text).strip_prefix(b"\"")?;
    let end = body.as_chunks::<8>().0.iter().enumerate().find_map(|(step, &eight)| {
        let word = u64::from_le_bytes(eight);
        let stops = equal(word, b'"') | equal(word, b'\\') | below(word, b' ') | word;
        let stops = stops & (0x80 * ONES);
        (stops != 0).then(|| step * 8 + stops.trailing_zeros() as usize / 8)
    })?;
    *text = body[end..].strip_prefix(b"\"")?;
    // SAFETY: every byte before the first stop is ASCII.
    Some(unsafe { str::from_utf8_unchecked(&body[..end]) })
}

/// Passes over a value that is valid and has at most `depth` levels.
///
/// The parser's own skipping checks neither the encoding of text nor our limit on depth.
fn skip(json: &mut Jiter, peek: Peek, depth: usize) -> Option<()> {
    match peek {
        Peek::String => _ = json.known_str().ok()?,
        Peek::Array => {
            let (depth, mut next) = (depth.checked_sub(1)?, json.known_array().ok()?);
            while let Some(peek) = next {
                skip(json, peek, depth)?;
                next = json.array_step().ok()?;
            }
        }
        Peek::Object => {
            let (depth, mut has_more) =
                (depth.checked_sub(1)?, json.known_object().ok()?.is_some());
            while has_more {
                let peek = json.peek().ok()?;
                skip(json, peek, depth)?;
                has_more = json.next_key().ok()?.is_some();
            }
        }
        _ => json.known_skip(peek).ok()?,
    }
    Some(())
}
