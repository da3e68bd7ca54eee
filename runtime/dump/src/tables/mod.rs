//! Every table of a run. `docs/reference/tables.md` is generated from these definitions.

mod analysis;
mod communications;
mod counters;
mod events;
mod hot_spots;
mod io;
mod long_runs;
mod machine;
mod memory;
mod metadata;
mod policies;
mod summaries;
mod tasks;

pub use analysis::*;
pub use communications::*;
pub use counters::*;
pub use events::*;
pub use hot_spots::*;
pub use io::*;
pub use long_runs::*;
pub use machine::*;
pub use memory::*;
pub use metadata::*;
pub use policies::*;
pub use summaries::*;
pub use tasks::*;

use crate::{Column, Row, Table};

/// Each table's name, description and own columns.
pub fn all() -> Vec<(&'static str, &'static str, Vec<Column>)> {
    fn describe<R: Row>(table: Table<R>) -> (&'static str, &'static str, Vec<Column>) {
        let is_own = |column: &Column| Column::COMMON.iter().all(|it| it.name != column.name);
        (table.name, table.description, R::columns().into_iter().filter(is_own).collect())
    }
    macro_rules! describe {
        ($($table:ident)*) => { vec![$(describe($table)),*] };
    }
    describe!(
        SPANS NAMES LAUNCHES SITES SLICES PROFILE BARRIERS ORIGINS COMMUNICATIONS PENDING
        TASKS TASK_EDGES TASK_SITES TASK_GRAPHS TASK_EVENTS
        ATTRIBUTES OBJECTS ACCESSES GAPS ARRIVALS OPEN COLLECTOR
        SAMPLING ADDRESS_SAMPLES DATA_OBJECTS LOCALITY SLICE_LOCALITY
        FIRST_TOUCHES OBJECT_PARTS INSTRUCTIONS
        IO_FILES IO_OPERATIONS
        ANOMALIES WINDOWS NODE_STATES ENERGY CHECKPOINTS
        POLICY_LOOPS POLICY_FEATURES POLICY_TRIALS POLICY_MIXES
        PROCESSES EXITS SETTINGS WARNINGS THREADS CPUS MODULES CUTS PAUSES CALL_GAPS
        TOPOLOGY BINDINGS METRICS COUNTERS BURST_COUNTERS SAMPLES SAMPLED_INSTANCES STACKS FRAMES
        HOT_SPOTS SPOT_FRAMES
        LABELS OBJECT_LABELS CLOCKS WAITS RANK_ORIGINS
    )
}
