//! All of a table as Arrow batches with one schema, for those who copy it elsewhere.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::merge::{common_schema, widen};
use super::{Result, tables_of};
use crate::read::folder::Folder;
use crate::{Place, ReadError, Run};

/// The rows in a batch, unless it is stored in a far larger one.
const ROWS: usize = 8192;

/// A table, whether or not this release knows it.
pub struct Whole {
    folder: Arc<Folder>,
    /// Every column that any process has.
    pub schema: SchemaRef,
    /// Those that have rows in it, sorted.
    pub processes: Vec<String>,
}

impl Whole {
    /// The tables that a run has.
    pub fn names(run: &Run) -> Result<Vec<String>> {
        tables_of(run)
    }

    /// `None` if no file of it reaches to its schema.
    pub fn open(run: &Run, table: &str) -> Result<Option<Self>> {
        let folder = run.folder(table);
        let processes = folder.processes()?;
        Ok(common_schema(&folder, &processes)?.map(|schema| Self { folder, schema, processes }))
    }

    /// A process's rows, up to its last whole batch. Stop at the first error.
    pub fn batches(&self, process: &str) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let (source, mut place) = (self.folder.source(process)?, Place::default());
        Ok(std::iter::from_fn(move || {
            let next = source.next(&mut place, ROWS).transpose()?;
            let damaged = |why| ReadError::damaged(source.path(), why);
            let widened = next.and_then(|(batch, _)| widen(&self.schema, &batch).map_err(damaged));
            Some(widened.map_err(Into::into))
        }))
    }
}
