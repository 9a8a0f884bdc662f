//! Parquet files, read column by column and row group by row group on all threads.
//!
//! The `parquet` crate decompresses pages, and decodes all but text. Its text goes through
//! offsets, validation and a copy, which take a third as long again as decompressing does. So
//! `pages` turns text straight into codes, hashes or views.

mod cells;
mod pages;

use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, Once};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array};
use arrow_schema::{DataType, Fields};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::{ParquetError, Result};
use rayon::prelude::*;

use cells::{Cells, Codes, Hashes, Views};

/// Below this, joining a column's chunks costs less than handling each.
const SMALLEST_CHUNK_ROWS: usize = 20_000;

/// A file's footer. The file is opened anew for each read, so that thousands can be held.
pub struct ParquetFile {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    pub fields: Vec<Field>,
}

/// A column. The fields of a struct are columns of their own, named by their path.
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    /// How many structs it is in, and its columns in Parquet's own numbering.
    depth: usize,
    leaves: Range<usize>,
}

/// Some rows of one row group.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub file: &'a ParquetFile,
    pub group: usize,
    pub offset: usize,
    pub rows: usize,
}

/// How a column of text is wanted. Any other column comes as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    /// The narrowest unsigned integers that index a dictionary, in which null is a value.
    Coded,
    /// As `ids::hashes` of the ids in their usual spelling. No chunks, if some need cleaning.
    Hashed,
}

pub struct Column {
    pub chunks: Vec<ArrayRef>,
    pub dictionary: Option<ArrayRef>,
}

/// Why the span with this index cannot be read.
pub struct Unreadable(pub usize, pub String);

enum Part {
    Array(ArrayRef),
    Coded(Vec<u32>, Codes),
    NeedsCleaning,
}

impl ParquetFile {
    pub fn open(path: PathBuf) -> Result<Self, String> {
        let metadata = guarded(|| {
            let metadata =
                ArrowReaderMetadata::load(&File::open(&path)?, ArrowReaderOptions::new())?;
            let is_sound = metadata.metadata().row_groups().iter().all(|g| g.num_rows() >= 0);
            is_sound.then_some(metadata).ok_or_else(damaged)
        })?;
        let mut fields = Vec::new();
        flatten(metadata.schema().fields(), &mut Vec::new(), &mut fields);
        Ok(Self { path, metadata, fields })
    }

    pub fn group_rows(&self) -> Vec<usize> {
        self.metadata.metadata().row_groups().iter().map(|g| g.num_rows() as usize).collect()
    }
}

impl Field {
    /// Returns a column with no rows, of the type that `Form::Plain` gives.
    pub fn empty(&self) -> ArrayRef {
        new_empty_array(&self.data_type)
    }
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

/// Returns the named columns of the spans, one after another. Their files must agree on types.
pub fn read(spans: &[Span], columns: &[(String, Form)]) -> Result<Vec<Column>, Unreadable> {
    let column = |(name, form): &(String, Form)| {
        let part = |(index, span): (usize, &Span)| {
            guarded(|| span.read(name, *form)).map_err(|reason| Unreadable(index, reason))
        };
        let parts = spans.par_iter().with_max_len(1).enumerate().map(part);
        Ok(joined(parts.collect::<Result<_, _>>()?))
    };
    columns.par_iter().with_max_len(1).map(column).collect()
}

fn joined(parts: Vec<Part>) -> Column {
    let (mut chunks, mut coded) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Array(array) => chunks.push(array),
            Part::Coded(codes, dictionary) => coded.push((codes, dictionary)),
            Part::NeedsCleaning => return Column { chunks: Vec::new(), dictionary: None },
        }
    }
    if !coded.is_empty() {
        let (codes, dictionary) = Codes::merge(&coded);
        return Column { chunks: vec![codes], dictionary: Some(dictionary) };
    }
    let arrays: Vec<&dyn Array> = chunks.iter().map(AsRef::as_ref).collect();
    let rows: usize = arrays.iter().map(|array| array.len()).sum();
    if rows < arrays.len() * SMALLEST_CHUNK_ROWS
        && let Ok(whole) = arrow_select::concat::concat(&arrays)
    {
        chunks = vec![whole];
    }
    Column { chunks, dictionary: None }
}

impl Span<'_> {
    fn read(&self, name: &str, form: Form) -> Result<Part> {
        let field =
            self.file.fields.iter().rfind(|field| field.name == name).ok_or_else(damaged)?;
        if field.data_type != DataType::Utf8View {
            return self.read_as_arrow(field).map(Part::Array);
        }
        Ok(match form {
            Form::Plain => {
                let (views, text) = self.read_text::<Views>(field)?;
                Part::Array(text.finish(views)?)
            }
            Form::Coded => {
                let (codes, dictionary) = self.read_text::<Codes>(field)?;
                Part::Coded(codes, dictionary.checked()?)
            }
            Form::Hashed => match self.read_text::<Hashes>(field)? {
                (_, Hashes { needs_cleaning: true }) => Part::NeedsCleaning,
                (hashes, _) => Part::Array(Arc::new(UInt64Array::from(hashes))),
            },
        })
    }

    fn read_text<C: Cells>(&self, field: &Field) -> Result<(Vec<C::Cell>, C)> {
        let group = self.file.metadata.metadata().row_group(self.group);
        let file = Arc::new(File::open(&self.file.path)?);
        pages::read(file, group, field.leaves.start, self.offset..self.offset + self.rows)
    }

    fn read_as_arrow(&self, field: &Field) -> Result<ArrayRef> {
        let (file, metadata) = (File::open(&self.file.path)?, &self.file.metadata);
        let is_whole = self.rows as i64 == metadata.metadata().row_group(self.group).num_rows();
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
                .with_projection(ProjectionMask::leaves(
                    metadata.parquet_schema(),
                    field.leaves.clone(),
                ))
                .with_row_groups(vec![self.group])
                .with_batch_size(self.rows);
        if !is_whole {
            builder = builder.with_offset(self.offset).with_limit(self.rows);
        }
        let batch = builder.build()?.next().ok_or_else(damaged)??;
        let array = (0..field.depth).fold(batch.column(0), |outer, _| outer.as_struct().column(0));
        (array.len() == self.rows).then(|| array.clone()).ok_or_else(damaged)
    }
}

fn damaged() -> ParquetError {
    ParquetError::General("the file is damaged".into())
}

/// Returns why `work` failed, if it did. A damaged file can make a decoder panic, which is then
/// an error like any other, and prints nothing.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T, String> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                print(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(damaged())).map_err(|error| match error {
        ParquetError::General(reason) => reason,
        ParquetError::External(cause) => cause.to_string(),
        other => other.to_string(),
    })
}
