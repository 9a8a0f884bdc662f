//! CSV and its relatives, split into columns of text.
//!
//! A quote opens a cell only at its start. Elsewhere it is a character, such as an inch mark.

use arrow_array::builder::make_view;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use rayon::prelude::*;

const PIECE_BYTES: usize = 1 << 20;
/// A short line is a whole row of cells once split, so this bounds the memory of one call.
const MOST_LINES: usize = 250_000;

#[derive(Debug, PartialEq)]
pub enum Problem {
    /// A quote is never closed, or text follows the closing one.
    Quoting,
    /// The row has this many cells, and this text beyond the last column.
    ExtraCell(usize, String),
    Encoding,
}

#[derive(Default)]
pub struct Table {
    /// A cell that is empty, or that its row lacks, is null.
    pub columns: Vec<ArrayRef>,
    /// The index of each row in the text. Rows with no text are counted, and left out.
    pub rows: Vec<u32>,
    /// How many cells each row has.
    pub widths: Vec<u32>,
    /// How many rows, and how many bytes, were read.
    pub count: usize,
    pub end: usize,
    /// What is wrong with the row after them.
    pub problem: Option<Problem>,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub separator: u8,
    pub width: usize,
    /// Whether the text ends the file. If not, its last row may go on, and is left unread.
    pub is_last: bool,
}

/// Splits the whole rows at the start of a text.
///
/// Each thread assumes that its piece starts a row, and one that was wrong is split again.
pub fn split(data: &[u8], layout: Layout) -> Table {
    let is_dense = memchr::memchr_iter(b'\n', data).count() > MOST_LINES;
    let cut = is_dense.then(|| memchr::memchr_iter(b'\n', data).nth(MOST_LINES)).flatten();
    let limit = cut.map_or(data.len(), |at| at + 1);
    let mut edges = vec![0];
    while let Some(&last) = edges.last().filter(|&&last| last < limit) {
        let least = limit.min(last + PIECE_BYTES);
        edges.push(memchr::memchr(b'\n', &data[least..limit]).map_or(limit, |at| least + at + 1));
    }
    let guess = |edges: &[usize]| Piece::split(data, edges[0], edges[1], layout);
    let guesses: Vec<Piece> = edges.par_windows(2).map(guess).collect();

    let (mut all, mut parts) = (Table::default(), vec![Vec::new(); layout.width]);
    for (mut piece, edges) in guesses.into_iter().zip(edges.windows(2)) {
        if edges[0] != all.end {
            piece = Piece::split(data, all.end, edges[1], layout);
        }
        if simdutf8::basic::from_utf8(&data[all.end..piece.table.end]).is_err() {
            return Table { problem: Some(Problem::Encoding), ..Table::default() };
        }
        let Piece { table, columns } = piece;
        all.rows.extend(table.rows.iter().map(|row| row + all.count as u32));
        all.widths.extend(table.widths);
        (all.count, all.end, all.problem) = (all.count + table.count, table.end, table.problem);
        parts.iter_mut().zip(columns).for_each(|(parts, column)| parts.push(column.finish()));
        if all.end < edges[1] {
            break;
        }
    }
    all.columns = parts.iter().map(|parts| joined(parts)).collect();
    all
}

fn joined(parts: &[StringViewArray]) -> ArrayRef {
    let parts: Vec<&dyn Array> = parts.iter().map(|part| part as &dyn Array).collect();
    arrow_select::concat::concat(&parts)
        .unwrap_or_else(|_| std::sync::Arc::new(StringViewArray::new_null(0)))
}

#[derive(Clone, Default)]
struct Column {
    views: Vec<u128>,
    bytes: Vec<u8>,
}

impl Column {
    /// Makes a cell of the bytes from `start` on.
    #[inline]
    fn close_cell(&mut self, start: usize) {
        self.views.push(make_view(&self.bytes[start..], 0, start as u32));
        // A view holds up to 12 bytes itself.
        if self.bytes.len() - start <= 12 {
            self.bytes.truncate(start);
        }
    }

    fn finish(self) -> StringViewArray {
        let is_filled = || self.views.iter().map(|&view| view != 0).collect::<NullBuffer>();
        let nulls = self.views.contains(&0).then(is_filled);
        let buffers = [Buffer::from_vec(self.bytes)].into();
        // SAFETY: the views were made from these bytes, which are valid text cut at ASCII marks.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) }
    }
}

struct Piece {
    table: Table,
    columns: Vec<Column>,
}

impl Piece {
    /// Splits the rows that start from `start` and before `limit`.
    fn split(data: &[u8], start: usize, limit: usize, layout: Layout) -> Self {
        let mut table = Table { end: start, ..Table::default() };
        // One more takes the cells beyond the last column.
        let mut columns = vec![Column::default(); layout.width + 1];
        while table.end < limit {
            let (row, height) =
                (split_row(data, table.end, layout, &mut columns), table.rows.len());
            let is_filled = |column: &Column| column.views.get(height).is_some_and(|&v| v != 0);
            if let Ok(Some((_, width))) = row
                && columns.iter().take(width.min(layout.width)).any(is_filled)
            {
                table.rows.push(table.count as u32);
                table.widths.push(width as u32);
            }
            columns.iter_mut().for_each(|column| column.views.resize(table.rows.len(), 0));
            match row {
                Ok(Some((end, _))) => (table.count, table.end) = (table.count + 1, end),
                stopped => {
                    table.problem = stopped.err();
                    break;
                }
            }
        }
        Self { table, columns }
    }
}

/// Returns where the row ends and how many cells it has, or None if more text has to come.
fn split_row(
    data: &[u8],
    mut at: usize,
    layout: Layout,
    columns: &mut [Column],
) -> Result<Option<(usize, usize)>, Problem> {
    let after_spaces = |at: usize| at + data[at..].iter().take_while(|&&b| b == b' ').count();
    let (mut cells, mut extra) = (0, None);
    loop {
        let column = &mut columns[cells.min(layout.width)];
        let start = column.bytes.len();
        at = after_spaces(at);
        if data.get(at) == Some(&b'"') {
            let Some(end) = unquote(data, at + 1, &mut column.bytes) else {
                return if layout.is_last { Err(Problem::Quoting) } else { Ok(None) };
            };
            at = after_spaces(end);
            at += data[at..].iter().take_while(|&&byte| byte == b'\r').count();
        } else {
            let rest = &data[at..];
            let length = memchr::memchr2(layout.separator, b'\n', rest).unwrap_or(rest.len());
            let returns = rest[..length].iter().rev().take_while(|&&byte| byte == b'\r').count();
            column.bytes.extend_from_slice(&rest[..length - returns]);
            at += length;
        }
        if cells < layout.width {
            column.close_cell(start);
        } else if extra.is_none() && !column.bytes[start..].trim_ascii().is_empty() {
            extra = Some(String::from_utf8_lossy(&column.bytes[start..]).into_owned());
        }
        cells += 1;
        let end = match data.get(at) {
            Some(&byte) if byte == layout.separator => {
                at += 1;
                continue;
            }
            Some(b'\n') => at + 1,
            Some(_) => return Err(Problem::Quoting),
            None if layout.is_last => at,
            None => return Ok(None),
        };
        return extra.map_or(Ok(Some((end, cells))), |text| Err(Problem::ExtraCell(cells, text)));
    }
}

/// Appends a quoted cell with its doubled quotes undone. Returns where its closing quote ends.
///
/// JSON in a cell has a quote every few bytes. Copying 64 bytes and cutting back to the quote is
/// several times as fast as finding and copying each stretch.
fn unquote(data: &[u8], mut at: usize, out: &mut Vec<u8>) -> Option<usize> {
    while let Some(window) = data[at..].first_chunk::<130>() {
        let mut append = |from: usize, until: usize| {
            let length = out.len() + until - from;
            out.extend_from_slice(&window[from..from + 64]);
            out.truncate(length);
        };
        let (mut quotes, mut from) = (quote_bits(window.first_chunk()?), 0);
        while quotes != 0 {
            let quote = quotes.trailing_zeros() as usize;
            if window[quote + 1] != b'"' {
                append(from, quote);
                return Some(at + quote + 1);
            }
            append(from, quote + 1);
            quotes &= quotes - 1;
            quotes &= quotes.wrapping_sub(1);
            from = quote + 2;
        }
        append(from, from.max(64));
        at += from.max(64);
    }
    loop {
        let quote = at + memchr::memchr(b'"', &data[at..])?;
        let is_doubled = data.get(quote + 1) == Some(&b'"');
        out.extend_from_slice(&data[at..quote + usize::from(is_doubled)]);
        if !is_doubled {
            return Some(quote + 1);
        }
        at = quote + 2;
    }
}

/// Returns a bit for each quote. The product gathers the low bits of eight bytes.
#[inline]
fn quote_bits(word: &[u8; 64]) -> u64 {
    let is_quote: [u8; 64] = std::array::from_fn(|at| (word[at] == b'"').into());
    let gathered = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    is_quote.as_chunks::<8>().0.iter().rev().fold(0, |all, &eight| all << 8 | gathered(eight))
}
