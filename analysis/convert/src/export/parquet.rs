//! Every table as `TABLE/run=NAME/data.parquet`, with names beside its contexts.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use laggard_dump::derived::{Derived, Stamp};
use laggard_dump::tables::DERIVED;
use laggard_dump::upkeep::Whole;
use laggard_progress::Progress;
use laggard_record::Kind;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::source::{Name, Source};

/// DuckDB's own size of a row group, which is what the writer holds in memory.
const GROUP_ROWS: usize = 122_880;
const GROUP_BYTES: usize = 32 << 20;

type Fact = fn(&Name) -> Option<&str>;
const NAME: Fact = |name| (name.kind != Kind::Root).then_some(&name.text);
/// A column of contexts, and a column that is added for it.
type Join = (&'static str, &'static str, Fact);
const JOINS: [Join; 7] = [
    ("context", "kind", |name| Some(name.kind.name())),
    ("context", "name", NAME),
    ("region", "region_name", NAME),
    ("workshare", "workshare_name", NAME),
    ("holder", "holder_name", NAME),
    ("around", "around_name", NAME),
    ("file", "file_name", NAME),
];

/// Each run's name: its directory's, or where that is not unique, the path as it was given.
pub fn run_names(runs: &[PathBuf]) -> Result<Vec<String>> {
    let real: Vec<_> = runs.iter().map(|it| it.canonicalize().unwrap_or(it.clone())).collect();
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (given, path) in runs.iter().zip(&real) {
        let others = alike.entry(path.file_name()).or_default();
        ensure!(!others.contains(&path), "{} is given twice", given.display());
        others.push(path);
    }
    let name = |(given, path): (&PathBuf, &PathBuf)| {
        let own = path.file_name().filter(|name| alike[&Some(*name)].len() == 1);
        own.map_or(given.components().as_path(), Path::new).to_string_lossy().into_owned()
    };
    Ok(runs.iter().zip(&real).map(name).collect())
}

/// Readers of Hive's layout undo this.
fn escaped(name: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    name.bytes().map(escape).collect()
}

pub fn write(source: &mut Source, name: &str) -> Result<()> {
    // Opened again, since naming the contexts may have stored their sites.
    let run = laggard_dump::Run::open(source.run.path())?;
    let mut tables = Whole::names(&run)?;
    if Derived::open(run.path(), Stamp::of(&run)).is_some() {
        tables.extend(DERIVED.map(String::from));
    }
    for table in tables {
        let Some(whole) = Whole::open(&run, &table)? else { continue };
        let directory = source.draft.path().join(&table).join(format!("run={}", escaped(name)));
        fs::create_dir_all(&directory)?;
        let progress = Progress::start(format!("writing the rows of {table}"), None);
        // A derived table's rows are of many processes, and `labels` has their names.
        let joins = if DERIVED.contains(&&*table) { &[][..] } else { &JOINS };
        let file = File::create_new(directory.join("data.parquet"))?;
        write_table(source, &whole, joins, file, &progress)?;
    }
    Ok(())
}

fn write_table(
    source: &mut Source,
    table: &Whole,
    joins: &[Join],
    file: File,
    progress: &Progress,
) -> Result<()> {
    let has = |column| table.schema.field_with_name(column).ok().map(Field::data_type);
    let facts: Vec<_> = joins
        .iter()
        .filter(|(ids, column, _)| has(ids) == Some(&DataType::Int64) && has(column).is_none())
        .collect();
    let added =
        facts.iter().map(|(_, column, _)| Arc::new(Field::new(*column, DataType::Utf8, true)));
    let fields: Vec<_> = table.schema.fields().iter().cloned().chain(added).collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, table.schema.metadata().clone()));

    let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties(&schema)))?;
    for process in &table.processes {
        let is_known = !facts.is_empty() && source.run.processes().binary_search(process).is_ok();
        let names = if is_known { source.names(process)? } else { Vec::new() };
        for batch in table.batches(process)? {
            source.draft.check_signals()?;
            let batch = batch?;
            progress.advance(batch.num_rows() as u64);
            let mut columns = batch.columns().to_vec();
            for (ids, _, fact) in &facts {
                let contexts = batch[ids].as_primitive::<Int64Type>().iter();
                let texts = contexts.map(|id| fact(&names.get(usize::try_from(id?).ok()?)?.0));
                columns.push(Arc::new(texts.collect::<StringArray>()) as ArrayRef);
            }
            writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?;
        }
    }
    writer.close()?;
    Ok(())
}

fn properties(schema: &Schema) -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_max_row_group_row_count(Some(GROUP_ROWS))
        .set_max_row_group_bytes(Some(GROUP_BYTES))
        // Indexes of pages would be held until the file ends.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for field in schema.fields() {
        let is_rising = ["start_ns", "time_ns", "sequence"].contains(&field.name().as_str());
        if is_rising && *field.data_type() == DataType::Int64 {
            builder = builder
                .set_column_dictionary_enabled(field.name().as_str().into(), false)
                .set_column_encoding(field.name().as_str().into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    builder.build()
}
