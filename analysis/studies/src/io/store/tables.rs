//! The store's columns, which `docs/reference/formats.md` describes.

use super::part::Type::*;
use super::part::{Table, Type};

type Columns = &'static [(&'static str, Type)];

const FACTORS: Columns = &[
    ("bytes", Int),
    ("bytes_read", Int),
    ("bytes_written", Int),
    ("reads", Int),
    ("writes", Int),
    ("small_share", Float),
    ("up_to_1mib_share", Float),
    ("nonconsecutive_share", Float),
    ("processes", Int),
    ("targets", Int),
    ("ranks_per_target", Float),
    ("collective_share", Float),
    ("metadata_s", Float),
    ("metadata_share", Float),
    ("busiest_rank", Int),
    ("busiest_share", Float),
    ("stripe_count", Int),
    ("stripe_size", Int),
];

pub const JOBS: Table = Table {
    name: "jobs",
    columns: &[
        &[
            ("key", Text),
            ("source", Text),
            ("path", Text),
            ("job_id", Int),
            ("uid", Int),
            ("program", Text),
            ("command", Text),
            ("nprocs", Int),
            ("start_unix_s", Float),
            ("end_unix_s", Float),
            ("run_time_s", Float),
            ("partial", Flag),
            ("io_time_s", Float),
            ("bandwidth", Float),
            ("phases", Int),
            ("pattern", Text),
            ("uses_mpiio", Flag),
            ("files", Int),
            ("cause", Text),
            ("slow_target", Int),
            ("file_system", Text),
            ("target_list", Text),
        ],
        FACTORS,
        &[
            ("slurm_job", Text),
            ("slurm_step", Text),
            ("user", Text),
            ("account", Text),
            ("partition", Text),
            ("state", Text),
            ("nodes", Int),
            ("node_list", Text),
        ],
        &[
            ("lmt_bytes_read", Int),
            ("lmt_bytes_written", Int),
            ("oss_cpu", Float),
            ("mds_cpu", Float),
        ],
    ],
};

pub const FILES: Table = Table {
    name: "files",
    columns: &[
        &[("key", Text), ("file", Text), ("bottleneck_s", Float)],
        FACTORS,
        &[("mpiio_pattern", Text), ("mpiio_bandwidth", Float), ("hints", Text)],
    ],
};

pub const ORIGINS: Table = Table {
    name: "origins",
    columns: &[&[
        ("key", Text),
        ("site", Text),
        ("region", Text),
        ("rank", Int),
        ("thread", Int),
        ("cause", Text),
        ("file", Text),
        ("count", Int),
        ("delay_ns", Int),
        ("wait_ns", Int),
    ]],
};

/// Those that are partitioned by date.
pub const DATED: [&Table; 3] = [&JOBS, &FILES, &ORIGINS];

/// Every log and run that has been read, copies included.
pub const SOURCES: Table = Table {
    name: "sources",
    columns: &[&[("path", Text), ("size", Int), ("modified_ns", Int), ("key", Text)]],
};
