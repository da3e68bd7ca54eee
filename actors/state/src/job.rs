//! The ranks that checkpoint together, and the steps that they all take on their files.

use std::collections::BTreeMap;
use std::fs::{self, File};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::parity;
use crate::part::Header;
use crate::places::{self, Id, Places};
use crate::ranks::Ranks;
use crate::sets::Set;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Local,
    Parity,
    Shared,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Local, Self::Parity, Self::Shared];
}

/// The ranks, and where they are.
pub struct Job {
    pub ranks: Ranks,
    pub places: Places,
    /// Each rank's, by a number of its name.
    pub hosts: Vec<usize>,
    /// The ranks that have this one's local directory. The first looks after it.
    pub neighbours: Vec<usize>,
    pub sets: Vec<Set>,
}

impl Job {
    pub fn looks_after_directory(&self) -> bool {
        self.neighbours[0] == self.ranks.own
    }

    /// Every checkpoint that any rank can see, and whether it was committed.
    pub fn list(&self) -> Result<BTreeMap<Id, bool>> {
        let own = || {
            let mut ids = if self.looks_after_directory() {
                self.places.local_ids()?
            } else {
                BTreeMap::new()
            };
            if self.ranks.own == 0 {
                ids.extend(self.places.shared_ids()?.into_iter().map(|id| (id, true)));
            }
            Ok(ids)
        };
        let mut all = BTreeMap::new();
        for (id, is_committed) in
            self.ranks.gather(&self.ranks.agree(own())?)?.into_iter().flatten()
        {
            *all.entry(id).or_default() |= is_committed;
        }
        Ok(all)
    }

    /// Makes a part that has been written durable, with its parity if that is wanted.
    pub fn secure(&self, part: &File, header: &Header, with_parity: bool) -> Result<()> {
        let mut parities = Vec::new();
        if with_parity {
            let length = self.ranks.agree(part.metadata().map_err(Into::into))?.len();
            let lengths = self.ranks.gather(&length)?;
            for set in self.sets.iter().filter(|it| it.members.contains(&self.ranks.own)) {
                parities.push(parity::encode(
                    (&self.ranks, &self.places),
                    set,
                    (part, header),
                    &lengths,
                )?);
            }
        }
        let sync = || {
            let parities = parities.into_iter().collect::<Result<Vec<_>>>()?;
            let synced = parities.iter().chain([part]).try_for_each(File::sync_all);
            let synced = synced.and_then(|()| places::sync(&self.places.local));
            synced.with_context(|| format!("cannot write to {}", self.places.local.display()))
        };
        self.ranks.agree(sync())
    }

    /// A file's new name says that all ranks have theirs. So one such name anywhere commits the checkpoint.
    pub fn commit(&self, id: Id) -> Result<()> {
        let (fresh, data) =
            (self.places.fresh(id, self.ranks.own), self.places.data(id, self.ranks.own));
        let renamed = fs::rename(fresh, &data).and_then(|()| places::sync(&self.places.local));
        self.ranks.agree(renamed.with_context(|| format!("cannot write {}", data.display())))
    }

    pub fn open_part(&self, id: Id) -> Result<File> {
        let path = self.places.data(id, self.ranks.own);
        self.ranks
            .agree(File::open(&path).with_context(|| format!("cannot read {}", path.display())))
    }
}
