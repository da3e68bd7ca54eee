//! Turns the kernel's records into samples, on the collector's thread.

use laggard_dump::tables::Sampling;
use laggard_locality::{Block, Change, Locality, ObjectKind, Sample, Source};
use laggard_perf::Record;
use laggard_record::{Thread, TimelineId};

use crate::code::Modules;
use crate::faults::Fault;
use crate::hardware::{self, Hardware};
use crate::heap::Heap;
use crate::pages::Nodes;
use crate::{PERIOD_NS, Sampler};

/// How often unloaded modules are looked for.
const REFRESH_NS: u64 = 250_000_000;
const ABI_64: u64 = 2;

/// Reads every thread's [`Sampler`].
pub struct Reader {
    /// Samplers whose threads have not been announced yet.
    unclaimed: Vec<Sampler>,
    threads: Vec<(TimelineId, Sampler)>,
    modules: Modules,
    refreshed_ns: u64,
    nodes: Nodes,
    heap: Option<Heap>,
    status: Sampling,
}

impl Default for Reader {
    fn default() -> Self {
        let obstacle = crate::code::obstacle().or_else(crate::pages::obstacle);
        Self {
            unclaimed: Vec::new(),
            threads: Vec::new(),
            modules: Modules::default(),
            refreshed_ns: 0,
            nodes: Nodes::new(),
            heap: Heap::find(),
            status: Sampling { obstacle, ..Sampling::default() },
        }
    }
}

impl Reader {
    /// Takes `new` samplers, and lets go of those whose threads are not `alive`.
    pub fn update(
        &mut self,
        new: Vec<Sampler>,
        alive: &[Thread],
        now_ns: u64,
        locality: &mut Locality,
    ) {
        self.threads.retain(|(timeline, sampler)| {
            let is_alive = alive.iter().any(|thread| thread.timeline == *timeline);
            if let Some(stack) = sampler.stack.as_ref().filter(|_| !is_alive) {
                locality.change(now_ns, ObjectKind::Stack, Change::End(stack.start));
            }
            if !is_alive {
                locality.retire(*timeline, now_ns);
            }
            is_alive
        });
        // A thread is announced before its sampler is, so one that has waited a pass has ended.
        let old = std::mem::take(&mut self.unclaimed).into_iter().map(|it| (it, false));
        for (sampler, may_wait) in old.chain(new.into_iter().map(|it| (it, true))) {
            if let Some(obstacle) = sampler.timer.as_ref().and(sampler.faults.as_ref()).err() {
                self.status.obstacle = Some(obstacle.clone());
            }
            match &sampler.hardware {
                Ok(hardware) => self.status.hardware = Some(hardware.source.name().into()),
                Err(why) => self.status.no_hardware = Some(why.clone()),
            }
            self.status.period_ns =
                self.status.period_ns.or(sampler.timer.is_ok().then_some(PERIOD_NS));
            let Some(thread) = alive.iter().rfind(|thread| thread.tid == sampler.tid) else {
                self.unclaimed.extend(may_wait.then_some(sampler));
                continue;
            };
            if let Some(stack) = &sampler.stack {
                let block = Block {
                    start: stack.start,
                    bytes: stack.end - stack.start,
                    ..Block::default()
                };
                locality.change(sampler.start_ns, ObjectKind::Stack, Change::Begin(block));
            }
            self.threads.push((thread.timeline, sampler));
        }
    }

    /// Passes on every sample and heap block up to `now_ns`.
    pub fn read(&mut self, now_ns: u64, locality: &mut Locality) {
        let Self { threads, modules, status, .. } = self;
        modules.expire();
        if now_ns >= self.refreshed_ns + REFRESH_NS || modules.is_outdated() {
            modules.refresh(locality);
            self.refreshed_ns = now_ns;
        }
        self.heap.iter().for_each(|heap| heap.drain(modules, locality));
        let mut samples = Vec::new();
        for (timeline, Sampler { hardware, timer, faults, .. }) in threads {
            let sample = |source, time_ns, address, cpu: u64| {
                let cpu = u16::try_from(cpu as u32).ok();
                Sample { source, timeline: *timeline, time_ns, address, cpu, ..Sample::default() }
            };
            let tick = |Record { words, .. }: Record| {
                if let [ip, time_ns, cpu, ABI_64, ref registers @ ..] = *words
                    && let Some(operand) = modules.operand(ip, time_ns)
                    && let Some(address) = operand.address(registers)
                {
                    let (code, is_write) = (
                        modules.locate(operand.instruction, time_ns, locality),
                        Some(operand.is_write()),
                    );
                    samples.push(Sample {
                        code,
                        is_write,
                        ..sample(Source::Timer, time_ns, address, cpu)
                    });
                } else {
                    status.undecoded += 1;
                }
            };
            let lost = timer.as_mut().map_or(0, |ring| ring.samples(tick));
            status.lost += lost;
            let fault = |Fault { instruction, time_ns, address, cpu, skipped }| {
                let code = modules.locate(instruction, time_ns, locality);
                samples.push(Sample {
                    code,
                    skipped,
                    ..sample(Source::Fault, time_ns, address, cpu)
                });
            };
            status.lost_faults += faults.as_mut().map_or(0, |it| it.drain(now_ns, fault));
            let Ok(Hardware { source, rings }) = hardware else { continue };
            for ring in rings {
                status.lost += ring.samples(|record| {
                    if let Some((instruction, sample)) = hardware::decode(record) {
                        let code = modules.locate(instruction, sample.time_ns, locality);
                        samples.push(Sample {
                            source: *source,
                            timeline: *timeline,
                            code,
                            ..sample
                        });
                    }
                });
            }
        }
        samples.iter().for_each(|sample| modules.note_data(sample.address, locality));
        self.nodes.complete(&mut samples);
        locality.samples(samples.into_iter(), now_ns);
    }

    /// Looks up the accesses that the program has reported, before their pages can go.
    pub fn read_reported(&mut self, locality: &mut Locality) {
        let mut addresses = Vec::new();
        locality.take_reported(|samples| {
            self.nodes.complete(samples);
            addresses.extend(samples.iter().map(|sample| sample.address));
        });
        addresses.into_iter().for_each(|address| self.modules.note_data(address, locality));
    }

    /// How sampling has gone.
    pub fn status(&self, locality: &Locality) -> Sampling {
        let (lost, lost_faults) = locality.lost();
        let (lost, lost_faults) = (lost + self.status.lost, lost_faults + self.status.lost_faults);
        Sampling { lost, lost_faults, ..self.status.clone() }
    }
}
