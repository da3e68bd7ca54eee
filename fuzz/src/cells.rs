//! Well-formed files with wrong values, which changed bytes seldom give.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_schema::DataType;
use arrow_select::concat::{concat, concat_batches};

use crate::runs::{RUNS, pick, read};

/// Changes, repeats and removes rows, in any of a run's files.
pub fn cells(input: &[u8]) {
    let [command, run, edits @ ..] = input else { return };
    let is_whole = |name: &str| !name.contains("killed") && !name.contains("packed");
    let runs: Vec<_> = RUNS.iter().filter(|run| is_whole(&run.name)).collect();
    let run = pick(&runs, *run);
    let mut changed = BTreeMap::new();
    for &[file, column, row, how, ref value @ ..] in edits.as_chunks::<12>().0 {
        let file = pick(&run.files, file);
        let rows = changed.entry(file).or_insert_with(|| decode(&file.1));
        if rows.num_rows() > 0 {
            let at = (usize::from(column) % rows.num_columns(), usize::from(row) % rows.num_rows());
            *rows = edit(rows, at, how, *value).unwrap_or_else(|| rows.clone());
        }
    }
    for ((path, _), rows) in &changed {
        let mut writer = FileWriter::try_new(File::create(path).unwrap(), &rows.schema()).unwrap();
        writer.write(rows).and_then(|()| writer.finish()).unwrap();
    }
    read(&run.name, *command);
    changed.into_keys().for_each(|(path, whole)| fs::write(path, whole).unwrap());
}

fn decode(file: &[u8]) -> RecordBatch {
    let reader = FileReader::try_new(Cursor::new(file), None).unwrap();
    let schema = reader.schema();
    concat_batches(&schema, &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

fn edit(rows: &RecordBatch, at: (usize, usize), how: u8, value: [u8; 8]) -> Option<RecordBatch> {
    let (column, row) = at;
    let (old, after) = (rows.column(column), rows.num_rows() - row - 1);
    let other = usize::from(value[0]) % rows.num_rows();
    let around = |middle: &[RecordBatch]| {
        let (head, tail) = (rows.slice(0, row), rows.slice(row + 1, after));
        concat_batches(&rows.schema(), [&head].into_iter().chain(middle).chain([&tail])).ok()
    };
    let new = match how % 8 {
        0 => return around(&[]),
        1 => return around(&[rows.slice(other, 1), rows.slice(row, 1)]),
        2 => new_null_array(old.data_type(), 1),
        3 => old.slice(other, 1),
        _ => cell(&old.slice(row, 1), how, value),
    };
    let mut columns = rows.columns().to_vec();
    columns[column] = match how >= 192 {
        true => concat(&vec![&*new; rows.num_rows()]).ok()?,
        false => concat(&[&old.slice(0, row), &new, &old.slice(row + 1, after)]).ok()?,
    };
    RecordBatch::try_new(rows.schema(), columns).ok()
}

fn cell(old: &ArrayRef, how: u8, value: [u8; 8]) -> ArrayRef {
    let number = |old: i64| match how % 8 {
        4 => old.wrapping_add((value[0] as i8).into()),
        5 => (1i64 << (value[0] % 63)) - i64::from(value[1] % 2),
        6 => value[0].into(),
        _ => i64::from_le_bytes(value),
    };
    match old.data_type() {
        DataType::Boolean => Arc::new(BooleanArray::from(vec![value[0] % 2 == 1])),
        DataType::Int32 => {
            let old = old.as_primitive::<Int32Type>().value(0);
            Arc::new(Int32Array::from(vec![number(old.into()) as i32]))
        }
        DataType::Int64 => {
            Arc::new(Int64Array::from(vec![number(old.as_primitive::<Int64Type>().value(0))]))
        }
        DataType::Float64 => Arc::new(Float64Array::from(vec![f64::from_le_bytes(value)])),
        DataType::Utf8 => {
            let text = String::from_utf8_lossy(&value);
            Arc::new(StringArray::from(vec![text.trim_end_matches('\0')]))
        }
        DataType::List(_) => {
            let list = Some(vec![Some(number(0)); usize::from(value[7] % 80)]);
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([list]))
        }
        _ => old.clone(),
    }
}
