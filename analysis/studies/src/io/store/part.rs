//! One Parquet file of a store's table.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::Value;

use super::checksum;

const DRAFT: &str = ".laggard-draft";

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    Int,
    Float,
    Flag,
}

/// A value for each of a table's columns. Any may be null.
pub type Row = Vec<Value>;

pub struct Table {
    pub name: &'static str,
    /// In groups, which tables share.
    pub columns: &'static [&'static [(&'static str, Type)]],
}

pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|it| it == DRAFT)
}

pub fn has_checksum(path: &Path) -> bool {
    fs::read(path).is_ok_and(|file| checksum::holds(&file).is_some())
}

/// The file has its old contents or its new ones, whenever the process or its host ends.
pub fn replace(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let (directory, draft) = (path.parent().unwrap_or(path), path.with_file_name(DRAFT));
    let replace = || {
        fs::create_dir_all(directory)?;
        let file = File::create(&draft)?;
        write(&file)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        // Not every file system can do this.
        let _ = File::open(directory).and_then(|it| it.sync_all());
        anyhow::Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

fn value(column: &dyn Array, row: usize) -> Option<Value> {
    if column.is_null(row) {
        return Some(Value::Null);
    }
    (column.as_primitive_opt::<Int64Type>().map(|it| it.value(row).into()))
        .or_else(|| column.as_primitive_opt::<Float64Type>().map(|it| it.value(row).into()))
        .or_else(|| column.as_string_opt::<i32>().map(|it| it.value(row).into()))
        .or_else(|| column.as_boolean_opt().map(|it| it.value(row).into()))
}

impl Table {
    fn columns(&self) -> impl Iterator<Item = (&'static str, Type)> {
        self.columns.iter().copied().flatten().copied()
    }

    /// A column's place in a row.
    pub fn at(&self, name: &str) -> usize {
        self.columns().position(|(own, _)| own == name).expect("the table has that column")
    }

    /// Each column's name and SQL type.
    pub fn describe(&self) -> Value {
        let sql = |kind| ["STRING", "BIGINT", "DOUBLE", "BOOLEAN"][kind as usize];
        self.columns().map(|(name, kind)| Value::from([name, sql(kind)])).collect()
    }

    /// Takes each column from the first of these JSON objects that has it.
    pub fn row(&self, objects: &mut [Value]) -> Row {
        let take = |(name, _)| objects.iter_mut().find_map(|it| it.get_mut(name)).map(Value::take);
        self.columns().map(take).map(Option::unwrap_or_default).collect()
    }

    pub fn write(&self, path: &Path, rows: &[Row]) -> Result<()> {
        let columns = self.columns().enumerate().map(|(at, (name, kind))| {
            let cells = rows.iter().map(|row| &row[at]);
            let array: ArrayRef = match kind {
                Type::Text => Arc::new(cells.map(Value::as_str).collect::<StringArray>()),
                Type::Int => Arc::new(cells.map(Value::as_i64).collect::<Int64Array>()),
                Type::Float => Arc::new(cells.map(Value::as_f64).collect::<Float64Array>()),
                Type::Flag => Arc::new(cells.map(Value::as_bool).collect::<BooleanArray>()),
            };
            (name, array, true)
        });
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let zstd = Compression::ZSTD(Default::default());
        let properties = WriterProperties::builder()
            .set_compression(zstd)
            .set_created_by(checksum::created_by())
            .build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
        writer.write(&batch)?;
        let mut bytes = writer.into_inner()?;
        checksum::fill(&mut bytes);
        replace(path, |mut file| Ok(file.write_all(&bytes)?))
    }

    /// Gives each row's values of these columns.
    pub fn read(path: &Path, names: &[&str], mut each: impl FnMut(Row)) -> Result<()> {
        let mut read = || {
            let is_damaged = checksum::holds(&fs::read(path)?) == Some(false);
            ensure!(!is_damaged, "it is damaged: its checksum does not match");
            let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
            let mask = ProjectionMask::columns(builder.parquet_schema(), names.iter().copied());
            for batch in builder.with_projection(mask).build()? {
                let batch = batch?;
                let columns: Vec<_> =
                    names.iter().filter_map(|it| batch.column_by_name(it)).collect();
                ensure!(columns.len() == names.len(), "it lacks a column");
                for row in 0..batch.num_rows() {
                    let row = columns.iter().map(|it| value(it, row)).collect::<Option<_>>();
                    each(row.context("a column has another type")?);
                }
            }
            Ok(())
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Writes a file again, if any row changes.
    pub fn update(&self, path: &Path, mut change: impl FnMut(&mut Row)) -> Result<()> {
        let names: Vec<_> = self.columns().map(|(name, _)| name).collect();
        let (mut rows, mut has_changed) = (Vec::new(), false);
        Self::read(path, &names, |before| {
            let mut row = before.clone();
            change(&mut row);
            has_changed |= row != before;
            rows.push(row);
        })?;
        if has_changed { self.write(path, &rows) } else { Ok(()) }
    }
}
