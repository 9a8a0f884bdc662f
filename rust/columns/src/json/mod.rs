//! Pulls named fields of JSON objects into columns. A field's name is its path, as in `data.id`.
//!
//! Any text that is not a valid object with enough of the fields is handed back, for the caller to judge.

mod column;
mod paths;
mod puller;
mod short;

use arrow_array::{Array, ArrayRef, StringViewArray};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use puller::{Piece, Puller};

const PIECE_BYTES: usize = 2 << 20;
const PIECE_CELLS: usize = 2048;

pub struct Request {
    pub fields: Vec<String>,
    /// An object with fewer of the fields is handed back.
    pub fewest_fields: usize,
    pub max_depth: usize,
}

#[derive(Default)]
pub struct Pulled {
    /// How many texts there were.
    pub count: usize,
    /// The index of each row's text.
    pub taken: Vec<u32>,
    /// The texts that were handed back, each after its index.
    pub others: Vec<(usize, Vec<u8>)>,
    /// Each column after its field. A field with values of several types has a column for each.
    pub columns: Vec<(usize, ArrayRef)>,
    /// The paths that hold a value and were not asked for.
    pub unasked: Vec<String>,
}

/// Returns the fields of each line. Blank lines count, and are neither taken nor handed back.
pub fn pull_lines(data: &[u8], request: &Request) -> Pulled {
    let (mut pieces, mut rest) = (Vec::new(), data);
    while !rest.is_empty() {
        let least = PIECE_BYTES.min(rest.len());
        let end = memchr::memchr(b'\n', &rest[least..]).map_or(rest.len(), |at| least + at + 1);
        pieces.push(&rest[..end]);
        rest = &rest[end..];
    }
    let pull = |piece: &[u8]| {
        let open_end = (!piece.ends_with(b"\n")).then_some(piece.len());
        let ends: Vec<_> = memchr::memchr_iter(b'\n', piece).chain(open_end).collect();
        let (mut puller, mut start) = (Puller::new(request, ends.len()), 0);
        for end in ends {
            puller.add(&piece[start..end]);
            start = end + 1;
        }
        puller.finish()
    };
    joined(pieces.into_par_iter().map(pull).collect())
}

/// Returns the fields of each cell. A null or blank cell is an empty object.
pub fn pull_cells(column: &[StringViewArray], request: &Request) -> Pulled {
    let starts = |chunk: &StringViewArray| (0..chunk.len()).step_by(PIECE_CELLS);
    let pieces: Vec<_> = column.iter().flat_map(|c| starts(c).map(move |at| (c, at))).collect();
    let pull = |(chunk, first): (&StringViewArray, usize)| {
        let mut puller = Puller::new(request, PIECE_CELLS.min(chunk.len() - first));
        for row in first..chunk.len().min(first + PIECE_CELLS) {
            let cell = if chunk.is_null(row) { "" } else { chunk.value(row).trim() };
            puller.add(if cell.is_empty() { b"{}" } else { cell.as_bytes() });
        }
        puller.finish()
    };
    joined(pieces.into_par_iter().map(pull).collect())
}

/// Returns how deeply a text nests. It need not be valid, and nothing recurses.
pub fn depth(text: &[u8]) -> usize {
    let (mut bytes, mut is_quoted) = (text.iter(), false);
    let (mut depth, mut deepest) = (0_usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => _ = bytes.next(),
            b'[' | b'{' if !is_quoted => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

fn joined(pieces: Vec<Piece>) -> Pulled {
    let mut all = Pulled::default();
    let (mut places, mut unasked) = (FxHashMap::default(), FxHashSet::default());
    // For each column, its field and its parts, each after its first row.
    let mut columns: Vec<(usize, Vec<(usize, ArrayRef)>)> = Vec::new();
    for piece in pieces {
        for (field, array) in piece.columns {
            let place = *places.entry((field, array.data_type().clone())).or_insert_with(|| {
                columns.push((field, Vec::new()));
                columns.len() - 1
            });
            columns[place].1.push((all.taken.len(), array));
        }
        all.taken.extend(piece.taken.iter().map(|index| (all.count + index) as u32));
        all.others.extend(piece.others.into_iter().map(|(at, text)| (all.count + at, text)));
        all.unasked.extend(piece.unasked.into_iter().filter(|path| unasked.insert(path.clone())));
        all.count += piece.count;
    }
    let whole = |(field, parts): (usize, Vec<_>)| (field, column::whole(&parts, all.taken.len()));
    all.columns = columns.into_par_iter().map(whole).collect();
    all
}
