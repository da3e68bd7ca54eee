//! An archive that has been decoded, whose threads can be read in any order.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};

use super::{BEGINS, Error, FAILS, files};
use crate::spool::Cursor;
use crate::{Event, Outline};

/// The read buffers of all threads together.
const BUFFER_BYTES: u64 = 4 << 20;

/// A trace. It holds one descriptor.
pub struct Trace {
    outline: Outline,
    spool: File,
    /// Where each thread's events end in the spool.
    ends: Vec<u64>,
    cursors: Vec<Cursor>,
    block: u64,
}

impl Trace {
    /// Decodes the archive whose anchor file, `NAME.otf2`, is at `path`. `helper` is a command that
    /// passes its last argument to [`decode`](super::decode), and fails if that does.
    pub fn open(path: &Path, helper: &mut Command) -> Result<Self, Error> {
        files::check_anchor(path).map_err(Error::Unreadable)?;
        let spool = tempfile::tempfile().map_err(Error::Temporary)?;
        helper.arg(path).stdout(spool.try_clone().map_err(Error::Temporary)?);
        let output = helper.output().map_err(Error::Helper)?;
        if !output.status.success() {
            return Err(Error::Unreadable(cause(&output)));
        }
        let (outline, ends) = read_tail(&spool).map_err(Error::Temporary)?;
        let block = (BUFFER_BYTES / ends.len().max(1) as u64).clamp(512, 64 << 10);
        let mut trace = Self { outline, spool, ends, cursors: Vec::new(), block };
        trace.rewind();
        Ok(trace)
    }

    /// The number of MPI's ranks, whose main threads are the first.
    pub fn ranks(&self) -> u32 {
        self.outline.ranks
    }

    /// Its regions and processes.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Goes back to the start of every thread.
    pub fn rewind(&mut self) {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        self.cursors =
            starts.zip(&self.ends).map(|(start, &end)| Cursor::new(start..end)).collect();
    }

    /// Passes on up to `most` more of a thread's events. Returns whether there may be more.
    #[inline]
    pub fn read(
        &mut self,
        thread: u32,
        most: usize,
        take: impl FnMut(Event),
    ) -> Result<bool, Error> {
        self.cursors[thread as usize]
            .read(&self.spool, self.block, most, take)
            .map_err(Error::Temporary)
    }
}

fn read_tail(spool: &File) -> io::Result<(Outline, Vec<u64>)> {
    let (end, mut start) = (spool.metadata()?.len().saturating_sub(8), [0; 8]);
    spool.read_exact_at(&mut start, end)?;
    let start = u64::from_le_bytes(start);
    let mut json = vec![0; end.saturating_sub(start) as usize];
    spool.read_exact_at(&mut json, start)?;
    Ok(serde_json::from_slice(&json)?)
}

fn cause(helper: &Output) -> String {
    let said = String::from_utf8_lossy(&helper.stderr);
    let last = |lead| said.lines().rev().find_map(|line| line.strip_prefix(lead));
    let part = last(BEGINS).unwrap_or("it");
    match (last(FAILS), helper.status.signal()) {
        (Some(cause), _) => cause.to_owned(),
        (_, Some(libc::SIGPROF)) => format!("{part}: damaged, so that OTF2 never finishes"),
        (_, Some(libc::SIGSEGV | libc::SIGBUS | libc::SIGABRT | libc::SIGFPE)) => {
            format!("{part}: damaged, so that OTF2 crashes")
        }
        _ => format!("{part}: the process that reads it ended early ({})", helper.status),
    }
}
