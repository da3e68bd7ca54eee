//! Masks command lines as they are read, since an earlier release stored their secrets.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, GenericStringArray, OffsetSizeTrait, RecordBatch};

use crate::layout::set_aside;
use crate::tables::PROCESSES;

/// A batch of the file at `path` with its command lines masked, if that changes any.
pub(crate) fn masked(path: &Path, batch: &RecordBatch) -> Option<RecordBatch> {
    let at = batch.schema_ref().fields().iter().position(|field| field.name() == "command")?;
    let names = [PROCESSES.name.into(), set_aside(Path::new(""), PROCESSES.name)];
    path.parent().filter(|table| names.iter().any(|name| table.ends_with(name)))?;
    let mut columns = batch.columns().to_vec();
    columns[at] =
        masked_column::<i32>(&columns[at]).or_else(|| masked_column::<i64>(&columns[at]))?;
    RecordBatch::try_new(batch.schema(), columns).ok()
}

fn masked_column<O: OffsetSizeTrait>(column: &ArrayRef) -> Option<ArrayRef> {
    let lines = column.as_string_opt::<O>()?;
    let masked: GenericStringArray<O> =
        lines.iter().map(|line| line.map(laggard_secrets::presentable)).collect();
    (masked != *lines).then(|| Arc::new(masked) as ArrayRef)
}
