//! The tables as they are being written. Each analyst encodes its own rows, and the first writes them all.

use std::io;

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_dump::derived::{Draft, Drafts, encode};
use laggard_dump::tables::{self, CLOCKS, RANK_ORIGINS, WAITS};
use laggard_dump::{Row, Table};
use parking_lot::Mutex;

/// One table. Only the first analyst's has a draft.
pub struct Sink<R> {
    is_kept: bool,
    draft: Mutex<Option<Draft<R>>>,
}

impl<R: Row> Sink<R> {
    /// Its rows are dropped unless the first analyst has `drafts`.
    pub fn new(analyst: &Analyst, drafts: Option<&Drafts>, table: Table<R>) -> Result<Self> {
        Ok(Self {
            is_kept: analyst.any(drafts.is_some())?,
            draft: Mutex::new(drafts.map(|it| it.table(table))),
        })
    }

    /// Adds some rows of each analyst, in their order.
    pub fn add(&self, analyst: &Analyst, rows: impl IntoIterator<Item = R>) -> Result<()> {
        if self.is_kept {
            analyst.gather(Bytes(encode(rows)))?.iter().for_each(|it| self.write(it));
        }
        Ok(())
    }

    /// The same for rows that may be too many for the first to hold at once.
    pub fn add_in_turn(&self, analyst: &Analyst, rows: impl IntoIterator<Item = R>) -> Result<()> {
        let mut own = Bytes(if self.is_kept { encode(rows) } else { Vec::new() });
        for turn in 0..analyst.count() {
            let given =
                if turn == analyst.number() { std::mem::take(&mut own) } else { Bytes::default() };
            analyst.gather(given)?.iter().for_each(|it| self.write(it));
        }
        Ok(())
    }

    fn write(&self, Bytes(encoded): &Bytes) {
        self.draft.lock().iter_mut().for_each(|draft| draft.extend(encoded));
    }

    pub fn finish(self) -> io::Result<()> {
        self.draft.into_inner().map_or(Ok(()), Draft::finish)
    }
}

/// They travel as one piece, and not byte by byte.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Bytes(#[serde(with = "serde_bytes")] Vec<u8>);

/// Those of the jobs.
pub struct JobSinks {
    pub clocks: Sink<tables::RankClock>,
    pub waits: Sink<tables::Wait>,
    pub origins: Sink<tables::RankOrigin>,
}

impl JobSinks {
    pub fn new(analyst: &Analyst, drafts: Option<&Drafts>) -> Result<Self> {
        Ok(Self {
            clocks: Sink::new(analyst, drafts, CLOCKS)?,
            waits: Sink::new(analyst, drafts, WAITS)?,
            origins: Sink::new(analyst, drafts, RANK_ORIGINS)?,
        })
    }

    pub fn finish(self) -> io::Result<()> {
        self.clocks.finish().and(self.waits.finish()).and(self.origins.finish())
    }
}
