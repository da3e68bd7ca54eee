//! Samples that the CPU takes itself, with their latency and data source: PEBS and IBS.

mod discovery;
mod record;

use std::path::Path;
use std::sync::OnceLock;

use laggard_locality::Source;
use laggard_perf::{Event, Refusal, Ring};

use discovery::{Plan, Recipe};
pub(crate) use record::decode;

const DEVICES: &str = "/sys/bus/event_source/devices";
/// Holds over half a second of samples.
const RING_BYTES: usize = 32 << 10;

/// One thread's events.
pub(crate) struct Hardware {
    pub source: Source,
    /// A leader's is among them, and stays empty. Closing its event would break up the group.
    pub rings: Vec<Ring>,
}

/// What this machine offers. Looking is done once, and without a lock that `fork` could orphan.
fn plan() -> Option<&'static Plan> {
    static PLAN: OnceLock<Option<Plan>> = OnceLock::new();
    if PLAN.get().is_none() {
        let _ = PLAN.set(discovery::discover(Path::new(DEVICES)));
    }
    PLAN.get()?.as_ref()
}

impl Hardware {
    /// Starts to sample the calling thread, or says why not.
    pub fn open() -> Result<Self, String> {
        Self::follow(plan().ok_or("this CPU or virtual machine offers neither PEBS nor IBS")?)
    }

    /// Loads must be sampled on every sort of core, or threads could not be compared.
    fn follow(plan: &Plan) -> Result<Self, String> {
        let mut rings = Vec::new();
        for recipe in &plan.recipes {
            match open(recipe) {
                Ok(opened) => rings.extend(opened),
                Err(_) if recipe.is_optional => {}
                Err(refusal) => return Err(explain(plan.source, refusal)),
            }
        }
        Ok(Self { source: plan.source, rings })
    }
}

fn open(recipe: &Recipe) -> Result<Vec<Ring>, Refusal> {
    let leader = recipe.leader.map(|leader| Event::open(&leader, 0, None)).transpose()?;
    let mut rings = vec![Ring::map(&Event::open(&recipe.event, 0, leader.as_ref())?, RING_BYTES)?];
    rings.extend(leader.map(|leader| Ring::map(&leader, 0)).transpose()?);
    Ok(rings)
}

fn explain(source: Source, refusal: Refusal) -> String {
    match (source, refusal) {
        (Source::Ibs, Refusal::NoCounter) => "IBS samples a thread only from Linux 6.2".into(),
        (Source::Ibs, Refusal::Paranoid { allowed: 1, .. }) => {
            format!("this kernel's IBS cannot leave the kernel out, and {refusal}")
        }
        _ => format!("{} cannot be used: {refusal}", source.name().to_uppercase()),
    }
}

#[cfg(test)]
mod tests {
    use super::discovery::tests::{INTEL_FORMATS, tree};
    use super::*;

    /// A tree may call software events `mem-loads`, and the kernel then lays the records out itself.
    #[test]
    fn the_kernels_own_records_of_a_led_group_are_decoded() {
        let files = [
            ("type", "1"),
            ("events/mem-loads", "event=0x2"),
            ("events/mem-loads-aux", "event=0x9"),
            ("events/mem-stores", "event=0xff"),
        ];
        let root = tree(&[("cpu", INTEL_FORMATS), ("cpu", &files)]);
        let plan = discovery::discover(root.path()).unwrap();
        let mut hardware = match Hardware::follow(&plan) {
            Ok(hardware) => hardware,
            Err(why) => return assert!(crate::check(false).is_err(), "{why}"),
        };
        assert_eq!((hardware.source, hardware.rings.len()), (Source::Pebs, 2));
        let before_ns = laggard_probe::monotonic_ns();
        let mut pages = vec![0u8; 64 << 20];
        pages.iter_mut().step_by(4096).for_each(|byte| *std::hint::black_box(byte) = 1);
        let (range, after_ns) = (pages.as_ptr_range(), laggard_probe::monotonic_ns());
        let mut inside = 0;
        hardware.rings[0].samples(|record| {
            let (_, sample) = decode(record).unwrap();
            if range.contains(&(sample.address as *const u8)) {
                assert!((before_ns..after_ns).contains(&sample.time_ns));
                assert_eq!((sample.level, sample.latency_cycles), (None, None));
                inside += 1;
            }
        });
        assert!(inside > 0);
    }

    #[test]
    fn refused_loads_leave_no_hardware_source() {
        let files = [("type", "1"), ("events/mem-loads", "event=0xff")];
        let root = tree(&[("cpu", INTEL_FORMATS), ("cpu", &files)]);
        let outcome = Hardware::follow(&discovery::discover(root.path()).unwrap());
        assert!(outcome.is_err_and(|why| why.starts_with("PEBS cannot be used: ")));
    }
}
