//! Parquet files, read column by column and row group by row group on all threads.
//!
//! The `parquet` crate decompresses pages, and decodes all but text. Its text goes through
//! offsets, validation and a copy, which take a third as long again as decompressing does. So
//! `pages` turns text straight into codes, hashes or views.

mod cells;
mod file;
mod pages;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::errors::{ParquetError, Result};
use rayon::prelude::*;

use crate::times::is_iso;
use cells::{Cells, Codes, Hashes, Views};
use file::Field;
pub use file::{ParquetFile, Stamp};

/// One thread reads at most this many rows of a column at a time.
const SPAN_ROWS: usize = 1 << 18;
/// Below this, joining a column's chunks costs less than handling each.
const SMALLEST_CHUNK_ROWS: usize = 20_000;
/// Coding a column of text pays if a tenth of this many rows repeat a value.
const SAMPLE_ROWS: usize = 4096;

/// Successive rows of files that have the same columns. It has at least one span.
pub struct Run {
    pub spans: Vec<Span>,
    /// How many rows come before it.
    pub offset: usize,
}

/// Some rows of one row group.
#[derive(Clone)]
pub struct Span {
    pub file: Arc<ParquetFile>,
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
    /// Coded if the file's first rows repeat values. Else plain, as are times, which are parsed
    /// faster than they are looked up.
    Cheapest,
    /// As `ids::hashes` of the ids in their usual spelling. No chunks, if some need cleaning.
    Hashed,
}

pub struct Column {
    pub chunks: Vec<ArrayRef>,
    pub dictionary: Option<ArrayRef>,
}

/// A file, and why it cannot be read.
pub struct Unreadable(pub PathBuf, pub String);

enum Part {
    Array(ArrayRef),
    Coded(Vec<u32>, Codes),
    NeedsCleaning,
}

/// Returns the files in runs of about so many rows. A file with none gives an empty span.
pub fn runs(paths: Vec<PathBuf>, rows: usize) -> Result<Vec<Run>, Unreadable> {
    let spans_of = |path: PathBuf| {
        guarded(&path, || {
            let (file, step) = (Arc::new(ParquetFile::new(path.clone())?), rows.min(SPAN_ROWS));
            let span = |group, offset, rows| Span { file: file.clone(), group, offset, rows };
            let mut spans = Vec::new();
            for (group, own) in file.footer()?.metadata.metadata().row_groups().iter().enumerate() {
                let height = u32::try_from(own.num_rows()).map_err(|_| damaged())? as usize;
                spans.extend(
                    (0..height).step_by(step).map(|at| span(group, at, step.min(height - at))),
                );
            }
            Ok(if spans.is_empty() { vec![span(0, 0, 0)] } else { spans })
        })
    };
    let spans: Vec<_> = paths.into_par_iter().map(spans_of).collect::<Result<_, _>>()?;
    let (mut runs, mut offset) = (Vec::<Run>::new(), 0);
    for span in spans.into_iter().flatten() {
        let next = offset + span.rows;
        match runs.last_mut() {
            Some(run) if offset - run.offset < rows && run.spans[0].file.is_like(&span.file) => {
                run.spans.push(span);
            }
            _ => runs.push(Run { spans: vec![span], offset }),
        }
        offset = next;
    }
    Ok(runs)
}

impl Run {
    pub fn height(&self) -> usize {
        self.spans.iter().map(|span| span.rows).sum()
    }

    /// Returns the names of the columns. The fields of a struct are named by their path.
    pub fn names(&self) -> Result<Vec<String>, Unreadable> {
        let file = &self.spans[0].file;
        guarded(&file.path, || Ok(file.footer()?.fields.iter().map(|f| f.name.clone()).collect()))
    }

    /// Returns at most so many rows of the first span.
    pub fn head(&self, rows: usize) -> Self {
        let first = Span { rows: rows.min(self.spans[0].rows), ..self.spans[0].clone() };
        Self { spans: vec![first], offset: self.offset }
    }

    /// Returns the named columns. It fails if a file has changed, even when asked for none.
    pub fn read(&self, columns: &[(String, Form)]) -> Result<Vec<Column>, Unreadable> {
        let has_rows = self.height() > 0;
        let column = |(name, form): &(String, Form)| {
            let first = &self.spans[0];
            let form = guarded(&first.file.path, || first.settled(name, *form))?;
            let spans = self.spans.par_iter().with_max_len(1).filter(|s| s.rows > 0 || !has_rows);
            let parts = spans.map(|span| guarded(&span.file.path, || span.read(name, form)));
            Ok(joined(parts.collect::<Result<_, _>>()?))
        };
        let read = columns.par_iter().with_max_len(1).map(column).collect();
        for spans in self.spans.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file)) {
            guarded(&spans[0].file.path, || spans[0].file.require_unchanged())?;
        }
        read
    }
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

impl Span {
    fn field(&self, name: &str) -> Result<&Field> {
        self.file.footer()?.fields.iter().rfind(|field| field.name == name).ok_or_else(damaged)
    }

    /// Returns the form, with `Cheapest` decided. The encoding does not tell: polars writes text
    /// in a struct without a dictionary.
    fn settled(&self, name: &str, form: Form) -> Result<Form> {
        let field = self.field(name)?;
        if form != Form::Cheapest || self.rows == 0 || field.data_type != DataType::Utf8View {
            return Ok(form);
        }
        let repeats = *self.file.footer()?.repeats[field.leaves.start].get_or_init(|| {
            let head = Self { rows: self.rows.min(SAMPLE_ROWS), ..self.clone() };
            head.read_text::<Codes>(field).is_ok_and(|(mut codes, texts)| {
                codes.sort_unstable();
                codes.dedup();
                codes.len() * 10 < head.rows * 9 && !texts.texts().any(|(_, text)| is_iso(text))
            })
        });
        Ok(if repeats { Form::Coded } else { Form::Plain })
    }

    fn read(&self, name: &str, form: Form) -> Result<Part> {
        let field = self.field(name)?;
        if self.rows == 0 {
            return Ok(Part::Array(new_empty_array(&field.data_type)));
        }
        if field.data_type != DataType::Utf8View {
            return self.read_as_arrow(field).map(Part::Array);
        }
        Ok(match form {
            Form::Plain | Form::Cheapest => {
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
        let group = self.file.footer()?.metadata.metadata().row_group(self.group);
        let file = Arc::new(self.file.open()?);
        pages::read(file, group, field.leaves.start, self.offset..self.offset + self.rows)
    }

    fn read_as_arrow(&self, field: &Field) -> Result<ArrayRef> {
        let (file, metadata) = (self.file.open()?, &self.file.footer()?.metadata);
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
fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T, Unreadable> {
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
    let reason = |error| match error {
        ParquetError::General(reason) => reason,
        ParquetError::External(cause) => cause.to_string(),
        other => other.to_string(),
    };
    let outcome = outcome.unwrap_or_else(|_| Err(damaged()));
    outcome.map_err(|error| Unreadable(path.to_owned(), reason(error)))
}
