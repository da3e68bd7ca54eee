//! Why a run cannot be read.

use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

/// Each message names the path and the cause.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
    /// The path is something else.
    #[error("{} is not a Laggard run: {why}", path.display())]
    NotARun {
        /// The path given.
        path: PathBuf,
        /// What it is instead, and what to try.
        why: String,
    },
    /// A file is not as Laggard wrote it.
    #[error("{} is damaged: {why}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A table was packed by another command.
    #[error("{} was replaced while it was being read; try again", path.display())]
    Changed {
        /// The file.
        path: PathBuf,
    },
    /// A file comes from a later Laggard.
    #[error("{} has format version {version}, and this laggard reads up to {FORMAT_VERSION}; use a newer one", path.display())]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: u32,
    },
}

impl ReadError {
    pub(crate) fn damaged(path: &Path, why: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), why: why.to_string() }
    }
}
