//! What a text becomes as it is read: a code, a hash or a view.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::types::{UInt8Type, UInt16Type, UInt32Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringViewArray};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::ids;

pub trait Cells: Default {
    type Cell: Copy;

    /// Says that the next texts lie in this page.
    fn open(&mut self, _page: &Bytes) {}

    /// Returns the cell for a text that starts at `offset` in the open page.
    fn cell(&mut self, text: &[u8], offset: usize) -> Self::Cell;

    fn null(&mut self) -> Self::Cell;

    /// Returns whether the rest is of no use.
    fn has_given_up(&self) -> bool {
        false
    }
}

fn not_text() -> ParquetError {
    ParquetError::General("a column of text is not in UTF-8".into())
}

#[derive(Default)]
pub struct Hashes {
    pub needs_cleaning: bool,
}

impl Cells for Hashes {
    type Cell = u64;

    #[inline(always)]
    fn cell(&mut self, text: &[u8], _: usize) -> u64 {
        let hash = ids::usual_hash(text);
        self.needs_cleaning |= hash.is_none();
        hash.unwrap_or(ids::NO_ID)
    }

    fn null(&mut self) -> u64 {
        ids::NO_ID
    }

    fn has_given_up(&self) -> bool {
        self.needs_cleaning
    }
}

/// Text that stays in its pages.
#[derive(Default)]
pub struct Views {
    pages: Vec<Buffer>,
    has_nulls: bool,
    is_invalid: bool,
}

/// No text is as long as this view says.
const NULL_VIEW: u128 = u128::MAX;

impl Cells for Views {
    type Cell = u128;

    fn open(&mut self, page: &Bytes) {
        self.pages.push(page.clone().into());
    }

    #[inline(always)]
    fn cell(&mut self, text: &[u8], offset: usize) -> u128 {
        self.is_invalid |= !text.is_ascii() && str::from_utf8(text).is_err();
        make_view(text, self.pages.len() as u32 - 1, offset as u32)
    }

    fn null(&mut self) -> u128 {
        self.has_nulls = true;
        NULL_VIEW
    }
}

impl Views {
    pub fn finish(self, mut views: Vec<u128>) -> Result<ArrayRef> {
        if self.is_invalid {
            return Err(not_text());
        }
        let nulls = self.has_nulls.then(|| {
            let nulls: NullBuffer = views.iter().map(|&view| view != NULL_VIEW).collect();
            views.iter_mut().filter(|view| **view == NULL_VIEW).for_each(|view| *view = 0);
            nulls
        });
        // SAFETY: `cell` made each view from valid text at that place of that page.
        let text =
            unsafe { StringViewArray::new_unchecked(views.into(), self.pages.into(), nulls) };
        Ok(Arc::new(text))
    }
}

/// A dictionary that grows as texts come. They are told apart by 64-bit hashes.
#[derive(Default)]
pub struct Codes {
    code_of: FxHashMap<u64, u32>,
    /// For each code, its text's hash and its end in `bytes`.
    entries: Vec<(u64, usize)>,
    bytes: Vec<u8>,
}

const NULL_HASH: u64 = 0;

impl Cells for Codes {
    type Cell = u32;

    #[inline(always)]
    fn cell(&mut self, text: &[u8], _: usize) -> u32 {
        self.code(xxh3_64(text), text)
    }

    fn null(&mut self) -> u32 {
        self.code(NULL_HASH, b"")
    }
}

impl Codes {
    #[inline]
    fn code(&mut self, hash: u64, text: &[u8]) -> u32 {
        self.code_of.get(&hash).copied().unwrap_or_else(|| self.add(hash, text))
    }

    #[inline(never)]
    fn add(&mut self, hash: u64, text: &[u8]) -> u32 {
        let code = self.entries.len() as u32;
        self.bytes.extend_from_slice(text);
        self.entries.push((hash, self.bytes.len()));
        self.code_of.insert(hash, code);
        code
    }

    pub fn texts(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut start = 0;
        (self.entries.iter())
            .map(move |&(hash, end)| (hash, &self.bytes[std::mem::replace(&mut start, end)..end]))
    }

    pub fn checked(self) -> Result<Self> {
        let all = simdutf8::basic::from_utf8(&self.bytes).map_err(|_| not_text())?;
        let is_valid = self.entries.iter().all(|&(_, end)| all.is_char_boundary(end));
        is_valid.then_some(self).ok_or_else(not_text)
    }

    /// Returns the codes of all the parts in one dictionary, which has only the texts in use.
    pub fn merge(parts: &[(Vec<u32>, Self)]) -> (ArrayRef, ArrayRef) {
        let mut all = Self::default();
        let renumbered = |(codes, own): &(Vec<u32>, Self)| {
            let texts = own.texts().zip(in_use(codes, own.entries.len()));
            texts
                .map(|((hash, text), is_used)| if is_used { all.code(hash, text) } else { 0 })
                .collect()
        };
        let new_codes: Vec<Vec<u32>> = parts.iter().map(renumbered).collect();
        let codes = match all.entries.len() {
            ..=0x100 => recoded::<UInt8Type>(parts, &new_codes),
            0x101..=0x1_0000 => recoded::<UInt16Type>(parts, &new_codes),
            _ => recoded::<UInt32Type>(parts, &new_codes),
        };
        let text = |(hash, text)| str::from_utf8(text).ok().filter(|_| hash != NULL_HASH);
        (codes, Arc::new(all.texts().map(text).collect::<StringViewArray>()))
    }
}

/// Returns whether each code comes up. A page of a dictionary may have texts that no row has.
fn in_use(codes: &[u32], count: usize) -> Vec<bool> {
    let mut is_used = vec![false; count];
    for step in codes.chunks(count.max(1 << 10)) {
        step.iter().for_each(|&code| is_used[code as usize] = true);
        if !is_used.contains(&false) {
            break;
        }
    }
    is_used
}

fn recoded<T: ArrowPrimitiveType>(parts: &[(Vec<u32>, Codes)], new_codes: &[Vec<u32>]) -> ArrayRef {
    let mut all = Vec::with_capacity(parts.iter().map(|part| part.0.len()).sum());
    let narrow = |code: u32| T::Native::usize_as(code as usize);
    for ((codes, _), new) in parts.iter().zip(new_codes) {
        if new.iter().zip(0..).all(|(&new, old)| new == old) {
            all.extend(codes.iter().map(|&code| narrow(code)));
        } else {
            all.extend(codes.iter().map(|&code| narrow(new[code as usize])));
        }
    }
    Arc::new(PrimitiveArray::<T>::new(all.into(), None))
}
