//! A Parquet file's footer. The file is opened anew for each read, so that thousands can be held.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use arrow_schema::{DataType, Fields};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::{ParquetError, Result};

/// A file's size, and when it was last written, in nanoseconds.
pub type Stamp = (u64, u128);

pub struct ParquetFile {
    pub path: PathBuf,
    pub stamp: Stamp,
    footer: OnceLock<Footer>,
}

pub(super) struct Footer {
    pub metadata: ArrowReaderMetadata,
    pub fields: Vec<Field>,
    /// For each of Parquet's own columns, whether its text repeats, once that is known.
    pub repeats: Vec<OnceLock<bool>>,
}

/// A column. The fields of a struct are columns of their own, named by their path.
#[derive(PartialEq)]
pub(super) struct Field {
    pub name: String,
    /// Text of any type has `Utf8View` here.
    pub data_type: DataType,
    /// How many structs it is in, and its columns in Parquet's own numbering.
    pub depth: usize,
    pub leaves: Range<usize>,
}

impl ParquetFile {
    pub(super) fn new(path: PathBuf) -> Result<Self> {
        let stamp = stamp_of(&path)?;
        Ok(Self::as_stamped(path, stamp))
    }

    /// Returns a file that can be read for as long as it has this stamp.
    pub fn as_stamped(path: PathBuf, stamp: Stamp) -> Self {
        Self { path, stamp, footer: OnceLock::new() }
    }

    pub(super) fn open(&self) -> Result<File> {
        Ok(File::open(&self.path)?)
    }

    pub(super) fn footer(&self) -> Result<&Footer> {
        if let Some(footer) = self.footer.get() {
            return Ok(footer);
        }
        let metadata = ArrowReaderMetadata::load(&self.open()?, ArrowReaderOptions::new())?;
        let mut fields = Vec::new();
        flatten(metadata.schema().fields(), &mut Vec::new(), &mut fields);
        let repeats = vec![OnceLock::new(); metadata.parquet_schema().num_columns()];
        Ok(self.footer.get_or_init(|| Footer { metadata, fields, repeats }))
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        matches!((self.footer(), other.footer()), (Ok(own), Ok(other)) if own.fields == other.fields)
    }

    pub(super) fn require_unchanged(&self) -> Result<()> {
        let changed =
            || ParquetError::General("it has changed since it was read; read it again".into());
        stamp_of(&self.path)
            .is_ok_and(|stamp| stamp == self.stamp)
            .then_some(())
            .ok_or_else(changed)
    }
}

fn stamp_of(path: &Path) -> Result<Stamp> {
    let status = path.metadata()?;
    Ok((status.len(), status.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()))
}

fn flatten<'a>(fields: &'a Fields, path: &mut Vec<&'a str>, flat: &mut Vec<Field>) {
    for field in fields {
        path.push(field.name());
        let first = flat.last().map_or(0, |last| last.leaves.end);
        match field.data_type() {
            DataType::Struct(inner) => flatten(inner, path, flat),
            other => flat.push(Field {
                name: path.join("."),
                data_type: if is_text(other) { DataType::Utf8View } else { other.clone() },
                depth: path.len() - 1,
                leaves: first..first + leaf_count(other),
            }),
        }
        path.pop();
    }
}

fn is_text(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View)
        || matches!(data_type, Dictionary(_, values) if is_text(values))
}

fn leaf_count(data_type: &DataType) -> usize {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            leaf_count(item.data_type())
        }
        FixedSizeList(item, _) | Map(item, _) => leaf_count(item.data_type()),
        _ => 1,
    }
}
