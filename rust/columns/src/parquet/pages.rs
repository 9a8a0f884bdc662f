//! The pages of one column of text, as parquet-format's Encodings.md lays them out.
//!
//! An index beyond a damaged page panics, and the caller reports that as an error.

use std::fs::File;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::ByteArrayType;
use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::cells::Cells;
use super::damaged;

/// Returns a cell for each of a row group's `rows`, and what made them.
pub fn read<C: Cells>(
    file: Arc<File>,
    group: &RowGroupMetaData,
    leaf: usize,
    rows: Range<usize>,
) -> Result<(Vec<C::Cell>, C)> {
    let column = group.column(leaf);
    let pages = || SerializedPageReader::new(file.clone(), column, group.num_rows() as usize, None);
    let new = || Decoder {
        cells: C::default(),
        dictionary: Vec::new(),
        out: Vec::with_capacity(rows.len()),
        full_level: column.column_descr().max_def_level() as u32,
    };
    let mut decoder = new();
    if !decoder.read_pages(pages()?, rows.clone())? {
        decoder = new();
        let reader = ColumnReaderImpl::new(column.column_descr_ptr(), Box::new(pages()?));
        decoder.read_values(reader, rows.clone())?;
    }
    decoder.out.truncate(rows.len());
    let is_done = decoder.out.len() == rows.len() || decoder.cells.has_given_up();
    is_done.then_some((decoder.out, decoder.cells)).ok_or_else(damaged)
}

struct Decoder<C: Cells> {
    cells: C,
    dictionary: Vec<C::Cell>,
    out: Vec<C::Cell>,
    /// The definition level of a row that is not null.
    full_level: u32,
}

impl<C: Cells> Decoder<C> {
    /// Returns false on meeting an encoding other than the plain one and the dictionary.
    fn read_pages(&mut self, mut pages: impl PageReader, rows: Range<usize>) -> Result<bool> {
        let mut unwanted = rows.start;
        while self.out.len() < rows.len() && !self.cells.has_given_up() {
            if unwanted > 0
                && let Some(next) = pages.peek_next_page()?.filter(|next| !next.is_dict)
                && let Some(count) = next.num_levels.filter(|&count| count <= unwanted)
            {
                pages.skip_next_page()?;
                unwanted -= count;
                continue;
            }
            if !self.read_page(&pages.get_next_page()?.ok_or_else(damaged)?) {
                return Ok(false);
            }
            unwanted -= self.out.drain(..unwanted.min(self.out.len())).len();
        }
        Ok(true)
    }

    fn read_page(&mut self, page: &Page) -> bool {
        let (bytes, rows) = (page.buffer(), page.num_values() as usize);
        let levels = match *page {
            Page::DictionaryPage { .. } => {
                self.dictionary.clear();
                plain(&mut self.cells, bytes, rows, &mut self.dictionary);
                return true;
            }
            Page::DataPage { .. } if self.full_level == 0 => 0..0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => 4..4 + length_at(bytes, 0),
            Page::DataPage { .. } => return false,
            Page::DataPageV2 { def_levels_byte_len: own, rep_levels_byte_len: before, .. } => {
                before as usize..(before + own) as usize
            }
        };
        let (values, mut is_filled) = (bytes.slice(levels.end..), Vec::new());
        if let Some(top_bit) = self.full_level.checked_ilog2() {
            let is_full = |level| level == self.full_level;
            hybrid(&bytes[levels], top_bit as usize + 1, rows, is_full, &mut is_filled);
        }
        let count = rows - is_filled.iter().map(|&is| u32::from(!is)).sum::<u32>() as usize;
        match page.encoding() {
            _ if count == 0 => {}
            Encoding::PLAIN => plain(&mut self.cells, &values, count, &mut self.out),
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => {
                let dictionary = &self.dictionary[..];
                let look_up = |index| dictionary[index as usize];
                hybrid(&values[1..], values[0].into(), count, look_up, &mut self.out);
            }
            _ => return false,
        }
        self.add_nulls(&is_filled, count);
        true
    }

    /// Reads the delta encodings, which few writers use, with the crate's own decoders.
    fn read_values(
        &mut self,
        mut reader: ColumnReaderImpl<ByteArrayType>,
        rows: Range<usize>,
    ) -> Result<()> {
        let (mut levels, mut texts, mut page) = (Vec::new(), Vec::new(), Vec::new());
        reader.skip_records(rows.start)?;
        reader.read_records(rows.len(), Some(&mut levels), None, &mut texts)?;
        for text in &texts {
            page.extend((text.len() as u32).to_le_bytes());
            page.extend(text.data());
        }
        u32::try_from(page.len()).map_err(|_| damaged())?;
        plain(&mut self.cells, &page.into(), texts.len(), &mut self.out);
        let is_filled: Vec<_> =
            levels.iter().map(|&level| level as u32 == self.full_level).collect();
        self.add_nulls(&is_filled, texts.len());
        Ok(())
    }

    /// Spreads the last `count` cells over the rows that are filled.
    fn add_nulls(&mut self, is_filled: &[bool], count: usize) {
        if count < is_filled.len() {
            let null = self.cells.null();
            let mut values = self.out.split_off(self.out.len() - count).into_iter();
            let cell = |&is: &bool| if is { values.next().unwrap_or(null) } else { null };
            self.out.extend(is_filled.iter().map(cell));
        }
    }
}

#[inline(always)]
fn length_at(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes")) as usize
}

/// Decodes texts that each follow their length.
fn plain<C: Cells>(cells: &mut C, page: &Bytes, count: usize, out: &mut Vec<C::Cell>) {
    assert!(count <= page.len() / 4);
    cells.open(page);
    let (bytes, mut end) = (&page[..], 0);
    out.extend((0..count).map(|_| {
        let start = end + 4;
        end = start + length_at(bytes, end);
        cells.cell(&bytes[start..end], start)
    }));
}

/// Decodes `count` numbers of `width` bits in the run-length and bit-packing hybrid.
fn hybrid<T: Copy>(
    mut bytes: &[u8],
    width: usize,
    count: usize,
    meaning: impl Fn(u32) -> T,
    out: &mut Vec<T>,
) {
    assert!(width <= 32);
    let (goal, mask) = (out.len() + count, (1_u64 << width) - 1);
    while out.len() < goal {
        let header_bytes = bytes.iter().position(|byte| byte & 0x80 == 0).expect("a header") + 1;
        let (header, body) = bytes.split_at(header_bytes);
        let header = header.iter().rev().fold(0, |all, byte| all << 7 | usize::from(byte & 0x7f));
        let left = goal - out.len();
        if header & 1 == 0 {
            out.extend(repeat_n(meaning((word_at(body, 0) & mask) as u32), left.min(header >> 1)));
            bytes = &body[width.div_ceil(8)..];
            continue;
        }
        // Numbers are packed in eights, and the last eight may be padded or cut short.
        let numbers = left.min((header >> 1) * 8);
        assert!(numbers * width <= body.len() * 8);
        let eights = if width <= 8 { numbers / 8 } else { 0 };
        for eight in 0..eights {
            let word = word_at(body, eight * width);
            let one = |at: usize| meaning((word >> (at * width) & mask) as u32);
            out.extend_from_slice(&std::array::from_fn::<T, 8, _>(one));
        }
        let one = |bit: usize| meaning((word_at(body, bit / 8) >> (bit % 8) & mask) as u32);
        out.extend((eights * 8..numbers).map(|at| one(at * width)));
        bytes = body.get((header >> 1) * width..).unwrap_or_default();
    }
}

/// Returns the eight bytes from `at` on, with zeros for those beyond the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => bytes[at..].iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte)),
    }
}
