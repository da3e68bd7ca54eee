//! The last stage: books each charge with the analyst of the late rank, in order of time.

mod sites;

use laggard_analysts::{Analyst, Blocks, Broken};
use rustc_hash::FxHashMap;

use crate::lateness::Curve;
use crate::propagate::{Charge, Delay};
use crate::window::Round;
use crate::work::Why;
use crate::{Key, Origin, add, since};
use sites::{Raise, Sites};

/// The delays of one origin that are told apart. Waiting for an older one has mostly been passed on from rank to
/// rank, and the first of those saw all of it.
const REMEMBERED: usize = 16;

/// What an origin has of a delay.
#[derive(Clone, Copy)]
struct Booked {
    /// These three say which it is.
    start: i64,
    timeline: u32,
    round: Round,
    delay_ns: u64,
    usual_ns: u64,
}

struct Account {
    key: Key,
    origin: Origin,
    /// In order of start.
    booked: Vec<Booked>,
    /// The last start among those that are no longer there, and the largest of them.
    forgotten: Option<(i64, u64)>,
}

pub(crate) struct Ledger {
    blocks: Blocks,
    accounts: Vec<Account>,
    places: FxHashMap<Key, u32>,
    /// In order of rank.
    pub curves: Vec<Curve>,
    /// Those of this analyst's ranks; and, with the first analyst, of all.
    own_sites: Sites,
    all_sites: Sites,
}

impl Ledger {
    pub fn new(blocks: Blocks) -> Self {
        let (accounts, places, own_sites, all_sites) = Default::default();
        Self {
            blocks,
            accounts,
            places,
            curves: vec![Curve::default(); blocks.own().len()],
            own_sites,
            all_sites,
        }
    }

    /// Takes a window's charges, which are by analyst. The job began at `start`.
    pub fn book(
        &mut self,
        analyst: &Analyst,
        charges: Vec<Vec<Charge>>,
        start: i64,
    ) -> Result<(), Broken> {
        let mut charges = joined(analyst.exchange(charges)?);
        charges.sort_by_key(|it| (it.time, it.rank, it.serial));
        let raises = charges.iter().filter_map(|charge| self.charge(charge, start));
        let mut raises: Vec<Raise> = raises.collect();
        if !analyst.is_alone() {
            raises.retain(|raise| self.own_sites.raise(raise));
            raises = joined(analyst.gather(raises)?);
            raises.sort_by_key(|raise| raise.order);
        }
        raises.iter().for_each(|raise| _ = self.all_sites.raise(raise));
        Ok(())
    }

    #[inline]
    fn charge(&mut self, charge: &Charge, start: i64) -> Option<Raise> {
        let Charge { time, rank, serial, ref delay, wait_ns, delay_ns } = *charge;
        let place = delay.place.get().unwrap_or_else(|| self.open(delay.key));
        delay.place.set(Some(place));
        let account = &mut self.accounts[place as usize];
        add(&mut account.origin.wait_ns, wait_ns);
        let more_ns = account.book(delay, delay_ns)?;
        self.curves[self.blocks.place(delay.key.rank)].add(since(start, delay.start), more_ns);
        let (count, site, round) = (delay.count.get(), delay.key.site, delay.round);
        Some(Raise {
            order: (time, rank, serial),
            site,
            round,
            each_ns: delay_ns.div_ceil(count),
            count,
        })
    }

    fn open(&mut self, key: Key) -> u32 {
        *self.places.entry(key).or_insert_with(|| {
            self.accounts.push(Account {
                key,
                origin: Origin::default(),
                booked: Vec::new(),
                forgotten: None,
            });
            self.accounts.len() as u32 - 1
        })
    }

    /// In no order.
    pub fn origins(&self) -> impl Iterator<Item = (Key, &Origin)> {
        self.accounts.iter().map(|account| (account.key, &account.origin))
    }

    /// Only the first analyst has any.
    pub fn site_delay_counts(&self) -> Vec<(u32, Vec<u64>)> {
        self.all_sites.delay_counts()
    }
}

fn joined<T>(lists: Vec<Vec<T>>) -> Vec<T> {
    let append = |mut all: Vec<T>, more| {
        all.extend::<Vec<T>>(more);
        all
    };
    lists.into_iter().reduce(append).unwrap_or_default()
}

impl Account {
    /// Many may wait for one delay. It counts once, at the most that any of them saw. Returns how much more that is.
    #[inline]
    fn book(&mut self, delay: &Delay, delay_ns: u64) -> Option<u64> {
        let (start, timeline, round) = (delay.start, delay.timeline.index, delay.round);
        let mut later =
            self.booked.iter().enumerate().rev().take_while(|(_, it)| it.start >= start);
        let known =
            later.find(|(_, it)| (it.start, it.timeline, it.round) == (start, timeline, round));
        let (at, old) = match known {
            Some((at, old)) => (Some(at), *old),
            None if self
                .forgotten
                .is_some_and(|(last, most_ns)| start <= last && delay_ns <= most_ns) =>
            {
                return None;
            }
            None => (None, Booked { start, timeline, round, delay_ns: 0, usual_ns: 0 }),
        };
        if delay_ns <= old.delay_ns {
            return None;
        }
        // A stretch that was first compared with its own past may prove longer still against a waiter.
        let rest_ns =
            if delay.count.get() == 1 { delay.first_ns.saturating_sub(delay_ns) } else { u64::MAX };
        let new = Booked { delay_ns, usual_ns: delay.usual_ns.min(rest_ns), ..old };
        match at {
            Some(at) => self.booked[at] = new,
            None => self.remember(new, delay),
        }
        raise(&mut self.origin, delay, old, new);
        Some(delay_ns - old.delay_ns)
    }

    fn remember(&mut self, new: Booked, delay: &Delay) {
        add(&mut self.origin.tool_ns, delay.tool_ns.get());
        if self.booked.len() == REMEMBERED {
            let (oldest, (last, most_ns)) =
                (self.booked.remove(0), self.forgotten.unwrap_or((i64::MIN, 0)));
            self.forgotten = Some((last.max(oldest.start), most_ns.max(oldest.delay_ns)));
        }
        self.booked.insert(self.booked.partition_point(|it| it.start <= new.start), new);
    }
}

/// Raises what an origin has of a delay.
fn raise(origin: &mut Origin, delay: &Delay, old: Booked, new: Booked) {
    let weight = |booked: Booked| booked.usual_ns as f64 * booked.delay_ns as f64;
    let usual_sum = origin.usual_ns * origin.delay_ns as f64 - weight(old) + weight(new);
    add(&mut origin.delay_ns, new.delay_ns - old.delay_ns);
    origin.usual_ns = (usual_sum / origin.delay_ns as f64).max(0.0);

    let count = delay.count.get();
    let (old_each_ns, each_ns) = (old.delay_ns.div_ceil(count), new.delay_ns.div_ceil(count));
    let is_worst = each_ns > origin.worst_ns;
    if is_worst {
        (origin.worst_ns, origin.worst_start) = (each_ns, delay.start);
    }
    delay.why.iter().for_each(|why| add_causes(origin, why, new.delay_ns - old.delay_ns, is_worst));
    recount(&mut origin.delay_counts, (old_each_ns, count), (each_ns, count));
    recount(&mut origin.delay_sums_ns, (old_each_ns, old.delay_ns), (each_ns, new.delay_ns));
}

/// Splits `more_ns` of delay as its first stretch's excess was.
fn add_causes(origin: &mut Origin, why: &Why, more_ns: u64, is_worst: bool) {
    let more = why.spent.scaled_to(more_ns);
    origin.causes.add(more.causes);
    if why.spent.io_ns > 0 {
        add(&mut origin.io_ns, more.io_ns);
        if origin.file.is_none() || (is_worst && why.spent.io_ns > why.spent.work_ns / 2) {
            origin.file = why.file.or(origin.file);
        }
    }
}

/// Takes an amount from under the power of two of `old_ns`, unless that is 0, and adds one under
/// that of `new_ns`.
fn recount(counts: &mut Vec<u64>, (old_ns, taken): (u64, u64), (new_ns, added): (u64, u64)) {
    let new = new_ns.ilog2() as usize;
    if new >= counts.len() {
        counts.resize(new + 1, 0);
    }
    add(&mut counts[new], added);
    if let Some(old) = old_ns.checked_ilog2().and_then(|old| counts.get_mut(old as usize)) {
        *old = old.saturating_sub(taken);
    }
}
