//! The tables of file I/O. They are written only with `laggard run --io`.

use std::sync::Arc;

pub use laggard_record::IoOperation;

use crate::Table;
use crate::row::row;

/// Each file's totals.
pub const IO_FILES: Table<IoFile> = Table::new(
    "io_files",
    "What a process did to one file through one interface. The sums are exact in every mode, even if records were dropped. `mpiio` and `posix` rows count the same data twice.",
);
row! {
    /// What a process did to one file through one interface.
    struct IoFile {
        file: u32, "id" "The file and interface",
        path: Arc<str>, "text" "The absolute path; or `<stdin>`, `<stdout>`, `<stderr>`, `<missing files>` or `<other files>`",
        interface: Arc<str>, "text" "`posix`, `stdio` or `mpiio`",
        opens: u64, "count" "Times opened",
        reads: u64, "count" "Reads that did not fail",
        writes: u64, "count" "Writes that did not fail",
        seeks: u64, "count" "Seeks",
        stats: u64, "count" "Questions about its status",
        syncs: u64, "count" "Flushes and syncs",
        bytes_read: u64, "bytes" "Read in all",
        bytes_written: u64, "bytes" "Written in all",
        read_ns: u64, "ns" "The time in reads",
        write_ns: u64, "ns" "The time in writes, flushes and syncs",
        metadata_ns: u64, "ns" "The time in all other calls",
        first_read_ns: Option<u64>, "ns" "When the first read began",
        last_read_ns: Option<u64>, "ns" "When the last read ended",
        first_write_ns: Option<u64>, "ns" "When the first write began",
        last_write_ns: Option<u64>, "ns" "When the last write, flush or sync ended",
        consecutive_reads: u64, "count" "Reads that began where the previous read ended, of the process or of that descriptor",
        consecutive_writes: u64, "count" "The same, for writes",
        reads_up_to_1kib: u64, "count" "Reads of at most 1,024 bytes",
        writes_up_to_1kib: u64, "count" "The same, for writes",
        reads_up_to_1mib: u64, "count" "Reads of at most 1,048,576 bytes",
        writes_up_to_1mib: u64, "count" "The same, for writes",
        collective_reads: u64, "count" "Of `reads`, the collective ones",
        collective_writes: u64, "count" "The same, for writes",
        is_pipe: Option<bool>, "flag" "Whether it is a named pipe. That is asked only once a call on it has been slow",
        hints: Option<Arc<str>>, "text" "The MPI-IO hints that it was given, as sorted lines of `key=value`",
        added_hints: Option<Arc<str>>, "text" "With `--tune`, those of `hints` that Laggard added",
        untuned_bandwidth: Option<f64>, "number" "The bytes a second that earlier such files had without those",
        reads_ahead: Option<u64>, "count" "With `--tune`, the reads during which the kernel was asked to read ahead",
        saved_ns: Option<i64>, "signed ns" "How much less those took than as many before them. It is negative for a loss",
        stripe_size: Option<u64>, "bytes" "On Lustre, the size of a stripe",
        targets: Option<Vec<u64>>, "number" "On Lustre, the storage targets, in the order of the stripes",
    }
}

/// Each operation.
pub const IO_OPERATIONS: Table<IoOperation> = Table::new(
    "io_operations",
    "One call on a file, while tracing. A stdio call of under about 2 microseconds only used its buffer, and is counted in `io_files` alone.",
);
row!(IoOperation {
    timeline: "id" "The calling thread",
    thread: "number" "Its number at the time",
    context: "id" "The call. Its parents in `names` are the MPI-IO call and the regions around it",
    file: "id" "As in `io_files`",
    operation: "text" "`read`, `write`, `open`, `close`, `seek`, `stat`, `sync`; or `other`, as for any call that failed",
    start_ns: "ns" "When it began",
    duration_ns: "ns" "How long it took",
    offset: "bytes" "Where in the file it began, or where a seek went, if known. For MPI-IO, as if the view had no holes",
    bytes: "bytes" "How much it read or wrote",
});
