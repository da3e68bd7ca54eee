//! Restores one checkpoint, from whatever is left of it.
//!
//! The ranks check the files on their hosts, and tell each other which are whole. Each then works out the same
//! plan: a rank's part comes from a local file on any host, or else from its set, or else from shared storage.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::parity::{Layout, length};
use crate::part::{Arrays, Content, Reader, Unfit};
use crate::places::Id;
use crate::transfer::{self, Chunk, Piece};

/// A file that is whole.
#[derive(Clone, Serialize, Deserialize)]
struct Offer {
    step: i64,
    /// A part's is without its arrays.
    content: Content,
    body_at: u64,
    length: u64,
}

/// An offer, with its holder and its place among that rank's files.
type Held<'a> = (&'a Offer, usize, usize);

/// A set's ranks, each with the length of its file.
type Members<'a> = &'a [(usize, u64)];

pub struct Restored {
    pub step: i64,
    /// Whether every rank has its own file, and every set of today's its parity.
    pub is_in_place: bool,
}

/// Why a checkpoint cannot be used, where an older one might be.
pub struct Lost(pub String);

#[derive(Default)]
struct Own {
    files: Vec<File>,
    offers: Vec<Offer>,
    /// The first thing that was wrong with a file.
    damage: Option<String>,
}

impl Own {
    /// Only what is [`Unfit`] is an error.
    fn check(&mut self, path: &Path, id: Id, ranks: usize) -> Result<()> {
        let read = || {
            let file = File::open(path)?;
            let mut reader = Reader::new(&file)?;
            ensure!(reader.header.id == id, "it is of another checkpoint");
            let then = reader.header.ranks;
            ensure!(
                then == ranks,
                Unfit(format!("it was saved by {then} ranks, and the job has {ranks}"))
            );
            reader.verify(|_| Ok(()))?;
            let (length, Reader { mut header, body_at, .. }) = (reader.length(), reader);
            if let Content::Arrays { sizes, .. } = &mut header.content {
                sizes.clear();
            }
            Ok((Offer { step: header.step, content: header.content, body_at, length }, file))
        };
        match read().with_context(|| path.display().to_string()) {
            Ok((offer, file)) => {
                self.offers.push(offer);
                self.files.push(file);
            }
            Err(error) if error.is::<Unfit>() => return Err(error),
            Err(error) => drop(self.damage.get_or_insert(format!("{error:#}"))),
        }
        Ok(())
    }
}

/// Every rank's offers.
#[derive(Default)]
struct Catalogue<'a> {
    parts: HashMap<usize, Held<'a>>,
    /// By a set's members, and a place in it.
    parities: HashMap<(Members<'a>, usize), Held<'a>>,
    /// By rank, the sets that its part has been in. There are several after ranks have moved.
    sets: HashMap<usize, Vec<Members<'a>>>,
}

impl<'a> Catalogue<'a> {
    fn of(offers: &'a [Vec<Offer>]) -> Self {
        let mut all = Self::default();
        for (holder, offers) in offers.iter().enumerate() {
            for (file, offer) in offers.iter().enumerate() {
                let held = (offer, holder, file);
                match &offer.content {
                    Content::Arrays { rank, .. } if *rank == holder => {
                        _ = all.parts.insert(*rank, held)
                    }
                    Content::Arrays { rank, .. } => _ = all.parts.entry(*rank).or_insert(held),
                    Content::Parity { members, place, .. } => {
                        all.parities.insert((members, *place), held);
                        let owners = members.iter().filter(|it| it.1 > 0);
                        owners
                            .for_each(|(rank, _)| all.sets.entry(*rank).or_default().push(members));
                    }
                }
            }
        }
        all
    }

    fn plan(&self, rank: usize) -> Option<Vec<Chunk>> {
        match self.parts.get(&rank) {
            Some(&(&Offer { length, .. }, holder, file)) => {
                Some(vec![Chunk { length, pieces: vec![Piece { holder, file, bytes: 0..length }] }])
            }
            None => self.sets.get(&rank)?.iter().find_map(|members| self.rebuild(rank, members)),
        }
    }

    /// Each chunk is its holder's parity, without the other chunks that went into that.
    fn rebuild(&self, rank: usize, members: Members<'a>) -> Option<Vec<Chunk>> {
        let (layout, lost) = (Layout(members), members.iter().position(|it| it.0 == rank)?);
        let chunk = |place: usize| {
            let length = length(&layout.chunk(lost, place));
            let &(parity, holder, file) = self.parities.get(&(members, place))?;
            let mut pieces =
                vec![Piece { holder, file, bytes: parity.body_at..parity.body_at + length }];
            for other in layout.after(place).filter(|it| *it != lost) {
                let bytes = layout.chunk(other, place);
                if !bytes.is_empty() {
                    let &(_, holder, file) = self.parts.get(&members[other].0)?;
                    pieces.push(Piece {
                        holder,
                        file,
                        bytes: bytes.start..bytes.end.min(bytes.start + length),
                    });
                }
            }
            Some(Chunk { length, pieces })
        };
        layout.after(lost).filter(|it| !layout.chunk(lost, *it).is_empty()).map(chunk).collect()
    }

    fn has_parity_of(&self, job: &Job) -> bool {
        job.sets.iter().all(|set| {
            let known = self.sets.get(&set.members[0]).into_iter().flatten();
            known.filter(|it| it.iter().map(|it| &it.0).eq(&set.members)).any(|&members| {
                let holder = |place| self.parities.get(&(members, place)).map(|it| job.hosts[it.1]);
                (0..members.len()).all(|place| holder(place) == Some(job.hosts[members[place].0]))
            })
        })
    }
}

/// A rank checks its own part, and its share of the others in its directory.
fn check_local(job: &Job, id: Id, own: &mut Own) -> Result<()> {
    let is_part_of = |path: &Path, rank| {
        [job.places.data(id, rank), job.places.fresh(id, rank)].iter().any(|it| it == path)
    };
    for (at, path) in job.places.files_of(id)?.iter().enumerate() {
        let owner = job.neighbours.iter().find(|rank| is_part_of(path, **rank));
        if *owner.unwrap_or(&job.neighbours[at % job.neighbours.len()]) == job.ranks.own {
            own.check(path, id, job.ranks.count)?;
        }
    }
    Ok(())
}

/// Every rank gets the same outcome. Unless it is restored, the arrays may hold anything.
pub fn restore(job: &Job, id: Id, arrays: &mut Arrays) -> Result<Result<Restored, Lost>> {
    let (ranks, mut own) = (&job.ranks, Own::default());
    ranks.agree(check_local(job, id, &mut own))?;
    let local = ranks.gather(&own.offers)?;
    let catalogue = Catalogue::of(&local);
    let needs_copy = (0..ranks.count).any(|rank| catalogue.plan(rank).is_none());
    let is_own = |rank| catalogue.parts.get(&rank).is_some_and(|it| it.1 == rank);
    let is_in_place = (0..ranks.count).all(is_own) && catalogue.has_parity_of(job);

    let copy = job.places.copy(id, ranks.own).filter(|_| catalogue.plan(ranks.own).is_none());
    let copy = copy.filter(|it| it.exists());
    ranks.agree(copy.map_or(Ok(()), |path| own.check(&path, id, ranks.count)))?;
    let offers = if needs_copy { ranks.gather(&own.offers)? } else { local.clone() };
    let catalogue = Catalogue::of(&offers);
    let plans: Vec<_> = (0..ranks.count).map(|rank| catalogue.plan(rank)).collect();
    if let Some(rank) = plans.iter().position(Option::is_none) {
        let damage = ranks.gather(&own.damage)?.into_iter().flatten().next();
        let damage = damage.map_or(String::new(), |it| format!(" ({it})"));
        return Ok(Err(Lost(format!("the part of rank {rank} is at no level{damage}"))));
    }

    // All keep to one order, so none waits in a circle. In the ranks' own, each might wait for the one before.
    let mut plans: Vec<_> = plans.into_iter().flatten().enumerate().collect();
    fastrand::Rng::with_seed(id.mark).shuffle(&mut plans);
    let mut loaded = Ok(());
    for (rank, chunks) in &plans {
        if *rank == ranks.own {
            loaded = transfer::take(ranks, &own.files, chunks, |part| {
                let mut reader = Reader::new(part)?;
                let is_own = matches!(reader.header.content, Content::Arrays { rank, .. } if rank == ranks.own);
                ensure!(is_own && reader.header.id == id, "it is another's");
                reader.load(arrays)
            })?;
        } else if chunks.iter().flat_map(|it| &it.pieces).any(|it| it.holder == ranks.own) {
            transfer::give(ranks, &own.files, *rank, chunks)?;
        }
    }
    let (unfit, damage) = match loaded {
        Err(error) if error.is::<Unfit>() => (Err(error), Ok(())),
        other => (Ok(()), other.context("its part has changed since it was checked")),
    };
    ranks.agree(unfit)?;
    let step = offers.iter().flatten().next().context("a plan has a file")?.step;
    let restored = ranks.agree(damage).map(|()| Restored { step, is_in_place });
    Ok(restored.map_err(|error| Lost(error.to_string())))
}
