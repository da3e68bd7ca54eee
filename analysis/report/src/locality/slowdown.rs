//! How much of a delay is the slowness of remote memory. `docs/method/causes.md` gives the argument.
//!
//! It is judged here, from sums by place, because most stretches are shorter than the time between
//! samples.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{Part, TOPOLOGY, Traffic};
use laggard_record::{Context, Kind};
use laggard_run::labels::Place;

use crate::{Level, Origin, add};

/// With fewer samples than this in the peer, or remote ones in the late thread, nothing is claimed.
const FEWEST_SAMPLES: f64 = 20.0;
/// Fewer samples do not show how much of an object a thread covers.
const FEWEST_FOR_REACH: u64 = 4;
/// A place's loss is divided between its origins only if it explains this much of them all, or one
/// has this much of their delay.
const MOST: f64 = 0.75;

/// What a host's topology says about memory.
#[derive(Default)]
struct Host {
    /// By the nodes of the CPU and the page, the part of an access's time that distance adds.
    added: HashMap<(u32, u32), f64>,
    /// One CPU's share of the caches, at the level where that is largest.
    cache_bytes: u64,
}

impl Host {
    fn of(parts: &[Part]) -> Self {
        let mut host = Self::default();
        let nodes = parts.iter().filter(|part| part.kind == "node");
        let nodes: BTreeMap<u32, &Part> = nodes.filter_map(|it| Some((it.index?, it))).collect();
        for (at, (&from, node)) in nodes.iter().enumerate() {
            let Some(&near) = node.distances.get(at) else { continue };
            for (&to, &far) in nodes.keys().zip(&node.distances).filter(|(_, far)| **far > near) {
                host.added.insert((from, to), 1.0 - near as f64 / far as f64);
            }
        }
        for cache in parts.iter().filter(|part| part.kind.starts_with('l')) {
            let cpus = laggard_sensors::parse_cpu_list(&cache.cpus).len().max(1) as u64;
            host.cache_bytes = host.cache_bytes.max(cache.size_bytes.unwrap_or(0) / cpus);
        }
        host
    }
}

/// One thread's timer samples in one place.
#[derive(Clone, Copy, Default)]
struct Use {
    samples: f64,
    remote: f64,
    /// The samples that it would not have had if all its pages were local.
    added: f64,
    /// The bytes from its first to its last sample, over all objects.
    reach: f64,
}

impl Use {
    fn slowdown(&self) -> f64 {
        self.samples / (self.samples - self.added)
    }

    /// The samples that distance added to as much work as the peer did.
    fn beyond(&self, peer: &Self) -> f64 {
        let more_data =
            if peer.reach > 0.0 { (self.reach / peer.reach).max(1.0) } else { f64::MAX };
        let measured = self.samples / more_data - peer.samples;
        let possible = peer.samples * (self.slowdown() / peer.slowdown() - 1.0);
        if self.remote < FEWEST_SAMPLES { 0.0 } else { measured.min(possible).max(0.0) }
    }
}

/// A region or construct with all that is in it or, if `None`, a whole process outside MPI.
pub type Scope = Option<(Kind, Place)>;

/// By object: the first byte, the last byte and the samples.
type Reaches = HashMap<u32, [u64; 3]>;

/// A rank and a thread.
type Who = (u32, u32);

/// Each thread's time in remote memory, by place.
#[derive(Default)]
pub struct Slowdowns {
    hosts: Option<HashMap<String, Host>>,
    uses: BTreeMap<Scope, BTreeMap<Who, Use>>,
    period_ns: f64,
}

/// One process, as far as slowdowns need it.
pub struct Sampled<'a> {
    pub rank: u32,
    pub host: &'a str,
    pub period_ns: u64,
    pub contexts: &'a [Context],
    pub places: &'a [Place],
}

impl Slowdowns {
    pub fn add(&mut self, run: &Run, process: &Sampled, rows: &[Traffic]) -> Result<()> {
        let hosts = match &mut self.hosts {
            Some(hosts) => hosts,
            none => none.insert(read_hosts(run)?),
        };
        let Some(host) = hosts.get(process.host) else { return Ok(()) };
        self.period_ns = process.period_ns as f64;
        let Sampled { contexts, places, .. } = process;
        let mut uses: BTreeMap<(Scope, u32), (Use, Reaches)> = BTreeMap::new();
        for row in rows.iter().filter(|row| &*row.source == "timer") {
            let Some((context, thread)) = row.context.zip(row.thread) else { continue };
            let Some(nodes) = row.cpu_node.zip(row.page_node) else { continue };
            let path = std::iter::successors(contexts.get(context.index()), |it| {
                contexts.get(it.parent?.index())
            });
            if path.clone().any(|it| it.kind == Kind::Mpi) {
                continue;
            }
            let named = path.filter(|it| it.kind != Kind::Root);
            let mut scopes: Vec<Scope> =
                named.map(|it| Some((it.kind, places[it.context.index()].clone()))).collect();
            scopes.push(None);
            scopes.sort();
            scopes.dedup();
            for scope in scopes {
                let (sum, objects) = uses.entry((scope, thread)).or_default();
                sum.samples += row.samples as f64;
                if let Some(added) = host.added.get(&nodes) {
                    sum.remote += row.samples as f64;
                    sum.added += row.samples as f64 * added;
                }
                if let (Some(id), Some(first), Some(last)) =
                    (row.object, row.first_byte, row.last_byte)
                    && row.samples > 1
                {
                    let [low, high, samples] = objects.entry(id).or_insert([first, last, 0]);
                    (*low, *high) = (first.min(*low), last.max(*high));
                    add(samples, row.samples);
                }
            }
        }
        for ((scope, thread), (mut sum, objects)) in uses {
            let seen = objects.values().filter(|[.., samples]| *samples >= FEWEST_FOR_REACH);
            sum.reach = seen.map(|[low, high, _]| high.saturating_sub(*low) as f64).sum();
            // Data that stays in a cache is as quick wherever its pages are.
            if sum.reach <= host.cache_bytes as f64 {
                sum.added = 0.0;
            }
            self.uses.entry(scope).or_default().insert((process.rank, thread), sum);
        }
        Ok(())
    }

    /// Splits each origin's `work`, given the place that holds its delay.
    pub fn explain(&self, origins: &mut [Origin], scopes: &[Scope]) {
        let key = |origin: &Origin| ((origin.rank, origin.thread), origin.level == Level::Rank);
        let mut work_ns: BTreeMap<_, f64> = BTreeMap::new();
        for (origin, scope) in origins.iter().zip(scopes) {
            *work_ns.entry((scope, key(origin))).or_default() += origin.causes.work_ns() as f64;
        }
        // Nested teams repeat thread numbers, so their samples cannot be told apart.
        for (origin, scope) in
            origins.iter_mut().zip(scopes).filter(|it| it.0.outer_thread.is_none())
        {
            let (who, across) = key(origin);
            let Some(lost_ns) = self.lost_ns(scope, who, across) else { continue };
            let all_ns = work_ns[&(scope, (who, across))].max(1.0);
            let share = lost_ns as f64 / all_ns;
            if lost_ns == 0 || share >= MOST || origin.causes.work_ns() as f64 >= MOST * all_ns {
                origin.causes.set_remote_share(share);
                origin.cause = origin.causes.largest();
            }
        }
    }

    /// The time that `late` lost in a place against the usual thread of its rank or, `across` ranks,
    /// the usual rank's same thread. `None` if either has too few samples there.
    fn lost_ns(&self, scope: &Scope, late: Who, across: bool) -> Option<u64> {
        let uses = self.uses.get(scope)?;
        let own = uses.get(&late).filter(|it| it.samples >= FEWEST_SAMPLES)?;
        if own.added == 0.0 {
            return Some(0);
        }
        let range =
            if across { (0, 0)..=(u32::MAX, u32::MAX) } else { (late.0, 0)..=(late.0, u32::MAX) };
        let is_peer = |who: Who| who != late && (!across || who.1 == late.1);
        let mut peers: Vec<&Use> =
            uses.range(range).filter(|it| is_peer(*it.0)).map(|it| it.1).collect();
        // Where half of them are remote, as after a serial first touch, the median would be too.
        let quartile = peers.len().checked_sub(1)? / 4;
        let (_, peer, _) =
            peers.select_nth_unstable_by(quartile, |a, b| a.samples.total_cmp(&b.samples));
        (peer.samples >= FEWEST_SAMPLES).then(|| (own.beyond(peer) * self.period_ns) as u64)
    }
}

fn read_hosts(run: &Run) -> Result<HashMap<String, Host>> {
    let mut hosts = HashMap::new();
    for process in run.processes() {
        let parts = run.read(&TOPOLOGY, process)?;
        hosts.extend(parts.first().map(|first| (first.host.clone(), Host::of(&parts))));
    }
    Ok(hosts)
}
