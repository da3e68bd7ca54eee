//! Names and versions that writers and readers agree on.

use std::path::{Path, PathBuf};

/// Raised when a reader of the previous version would misread a run. New tables and new nullable
/// columns do not raise it.
pub const FORMAT_VERSION: u32 = 1;

/// The file that marks a directory as a run. It holds the identity of the job that owns it.
pub const JOB_FILE: &str = "laggard.job";

/// A directory with a word for each rank, which stands for the daemon that started it.
pub const RANKS: &str = ".ranks";
/// Holds a file for each world and host, with a line for each time that the `laggard run` of one of its ranks has ended.
pub const ENDED: &str = ".ended";

/// Stands for the processes that had no room, in the name of the file of `warnings` that says so.
pub const UNRECORDED: &str = "unrecorded";

/// How the files begin, in `processes`, that count a job's share of the disk.
pub(crate) const SHARE_PREFIX: &str = ".share@";
pub(crate) const VERSION_KEY: &str = "laggard.format";
pub(crate) const JOB_KEY: &str = "laggard.job";
pub(crate) const MAGIC: &[u8; 6] = b"ARROW1";
pub(crate) const CONTINUATION: [u8; 4] = [0xff; 4];
/// Where the schema begins, after the magic.
pub(crate) const FIRST_MESSAGE: u64 = 8;
pub(crate) const BLOCK_BYTES: usize = size_of::<arrow_ipc::Block>();
pub(crate) const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
/// In that file's footer: where each process's rows are.
pub(crate) const INDEX_KEY: &str = "laggard.index";

/// The `process` column: FNV-1a of the files' name, cut to the 53 bits that a double holds.
pub fn process_id(name: &str) -> u64 {
    laggard_record::stable_hash(name.bytes()) & ((1 << 53) - 1)
}

/// Where a process keeps its part of a table.
pub fn table_path(run: &Path, table: &str, process: &str) -> PathBuf {
    run.join(table).join(format!("{process}.arrow"))
}

#[cfg(feature = "read")]
pub(crate) use reading::*;

#[cfg(feature = "read")]
mod reading {
    use std::path::{Path, PathBuf};

    /// Stands for a process in the name of the file that holds all of a table's.
    pub const PACKED: &str = "packed";
    /// Stands for a process in the table of cuts.
    pub const REPAIRER: &str = "repair";

    /// Where a table is for a moment, while a file system that cannot exchange two directories
    /// has it packed.
    pub fn set_aside(run: &Path, table: &str) -> PathBuf {
        run.join(format!(".{table}.unpacked"))
    }

    /// The name of a hidden file, if it ends in `separator` and a number.
    fn numbered(path: &Path, separator: char) -> Option<&str> {
        let name = path.file_name()?.to_str()?.strip_prefix('.')?;
        let (_, number) = name.rsplit_once(separator)?;
        (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
    }

    /// The process that reserved its name, `HOST-PID`, by this file in `processes`.
    pub fn reserved(path: &Path) -> Option<String> {
        numbered(path, '-').map(str::to_owned)
    }

    /// The process of which this is an unfinished replacement, `.PROCESS.PID`.
    pub fn drafted(path: &Path) -> Option<&str> {
        Some(numbered(path, '.')?.rsplit_once('.')?.0)
    }
}
