//! The loops of this process, and where their policies come from.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use laggard_probe::{Lock, Locked, Undisturbed, is_enabled, monotonic_ns, registry, with_thread};

use crate::cases::{Case, Cases, MAX_CASES, MAX_TALLIES};
use crate::ladder::Ladder;
use crate::{MAX_FEATURES, MAX_LOOPS, MAX_POLICIES, Rule, Signature, model};

/// Where policies come from. Without one, every loop gets its first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// Each is tried in turn, and timed.
    Exploring,
    /// The model in this file, which is read when the first loop is declared.
    Model(PathBuf),
}

/// A loop that has been declared.
pub struct Loop {
    /// Its name, policies and features.
    pub signature: Signature,
    /// What it iterates over, in the program's words.
    pub loop_type: String,
    /// The module and the address of a function that runs it, while exploring.
    pub code: Option<(u32, u64)>,
    rule: Option<&'static Rule>,
    /// The rule in a faster form, if it has one.
    ladder: Option<Ladder>,
}

/// The policy for one execution.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Choice {
    /// Its place in the list that was declared.
    pub policy: u32,
    /// For Laggard.
    pub trial: u32,
    /// For Laggard.
    pub start_ns: u64,
}

struct Setup {
    source: Source,
    warn: fn(String),
}

struct Tuner {
    /// Filled from the front. A loop's id is its place plus one.
    loops: Box<[OnceLock<Box<Loop>>]>,
    cases: Option<Cases>,
    rules: Result<Vec<Rule>, String>,
}

/// Each is warned of once.
#[derive(Clone, Copy)]
enum Problem {
    Declaration,
    Model,
    Full,
}

static SETUP: OnceLock<Setup> = OnceLock::new();
static TUNER: OnceLock<Tuner> = OnceLock::new();
/// Held to fill any cell of the tuner, so that neither a fork nor a signal finds one half filled.
static ADDING: Lock<()> = Lock::new(());
static HAS_NEWS: AtomicBool = AtomicBool::new(false);

/// Sets where policies come from. Only the first call does anything.
pub fn start(source: Source, warn: fn(String)) {
    let _ = SETUP.set(Setup { source, warn });
}

/// Keeps other threads from adding loops and cases, as across a `fork`.
pub fn hold() -> Locked<'static, ()> {
    ADDING.lock()
}

fn warn(problem: Problem, text: impl FnOnce() -> String) {
    static WARNED: AtomicU32 = AtomicU32::new(0);
    let bit = 1 << problem as u32;
    if let Some(setup) = SETUP.get().filter(|_| WARNED.fetch_or(bit, Relaxed) & bit == 0) {
        (setup.warn)(text());
    }
}

/// Returns the id of the loop that `describe` gives, with its type; or 0, if it will always have
/// its first policy. `code` is the address of a function that runs it, or 0.
pub fn declare(code: u64, describe: impl FnOnce() -> (Signature, String)) -> u32 {
    let Some(Setup { source, .. }) = SETUP.get() else { return 0 };
    let _undisturbed = Undisturbed::default();
    let (signature, loop_type) = describe();
    let name = signature.name.clone();
    let is_within_limits = (1..=MAX_POLICIES).contains(&signature.policies.len())
        && signature.features.len() <= MAX_FEATURES;
    if !is_within_limits {
        warn(Problem::Declaration, || {
            format!(
                "loop \"{name}\" gets its first policy: a loop takes 1 to {MAX_POLICIES} policies and up to {MAX_FEATURES} features"
            )
        });
        return 0;
    }
    let code = (*source == Source::Exploring).then(|| registry::locate(code)).flatten();
    let adding = ADDING.lock();
    let tuner = TUNER.get_or_init(|| Tuner::new(source));
    let added = tuner.add(Loop { signature, loop_type, code, rule: None, ladder: None });
    drop(adding);
    match (added, source) {
        (None, _) => warn(Problem::Full, || {
            format!("over {MAX_LOOPS} loops declared policies; the rest get their first")
        }),
        (Some((_, Loop { rule: None, .. })), Source::Model(path)) => {
            warn(Problem::Model, || format!("the model {} {}", path.display(), tuner.lack(&name)));
        }
        _ => {}
    }
    added.map_or(0, |(id, _)| id)
}

impl Tuner {
    fn new(source: &Source) -> Self {
        let (cases, rules) = match source {
            Source::Exploring => (Some(Cases::new()), Ok(Vec::new())),
            Source::Model(path) => (None, model::load(path)),
        };
        Self { loops: (0..MAX_LOOPS).map(|_| OnceLock::new()).collect(), cases, rules }
    }

    fn add(&'static self, new: Loop) -> Option<(u32, &'static Loop)> {
        let is_its = |(slot, _): &(&OnceLock<Box<Loop>>, u32)| {
            slot.get().is_none_or(|it| it.signature == new.signature)
        };
        let (slot, id) = self.loops.iter().zip(1..).find(is_its)?;
        let added = slot.get_or_init(|| {
            let rule = self.rules.iter().flatten().find(|it| it.signature == new.signature);
            Box::new(Loop { rule, ladder: rule.and_then(Ladder::of), ..new })
        });
        Some((id, added))
    }

    /// Why the model has no rule for a loop.
    fn lack(&self, name: &str) -> String {
        const OUTCOME: &str = "Loops that it does not match get their first policy";
        match &self.rules {
            Err(why) => format!("{why}. Every loop gets its first policy"),
            Ok(rules) if rules.iter().any(|it| it.signature.name == name) => {
                format!("has other policies or features for loop \"{name}\". {OUTCOME}")
            }
            Ok(_) => format!("does not know loop \"{name}\". {OUTCOME}"),
        }
    }
}

/// Chooses the policy for an execution. `features` is given their number, and returns their values.
#[inline]
pub fn begin<'a>(id: u32, features: impl FnOnce(usize) -> Option<&'a [f64]>) -> Choice {
    let choose = || {
        let tuner = TUNER.get()?;
        let found = tuner.loops.get((id as usize).wrapping_sub(1))?.get()?;
        let values = features(found.signature.features.len())?;
        let policy = match (&found.ladder, found.rule) {
            (Some(ladder), _) => ladder.choose(*values.first()?),
            (None, Some(rule)) => rule.choose(values),
            (None, None) => {
                return explore(tuner.cases.as_ref()?, id, values, found.signature.policies.len());
            }
        };
        Some(Choice { policy, ..Choice::default() })
    };
    choose().unwrap_or_default()
}

#[inline(never)]
fn explore(cases: &Cases, id: u32, features: &[f64], policies: usize) -> Option<Choice> {
    if !is_enabled() || !features.iter().all(|it| it.is_finite()) {
        return None;
    }
    // This starts the collector, if nothing else has been recorded.
    with_thread(|_| {});
    let (case_id, case) = match cases.find(id, features) {
        Ok(found) => found,
        Err(_) if cases.is_full.load(Relaxed) => return None,
        Err(_) => add_case(cases, id, features, policies)?,
    };
    let policy = case.take_turn();
    Some(Choice { policy, trial: Cases::trial(case_id, policy), start_ns: monotonic_ns() })
}

#[cold]
fn add_case<'a>(
    cases: &'a Cases,
    id: u32,
    features: &[f64],
    policies: usize,
) -> Option<(u32, &'a Case)> {
    let _adding = ADDING.lock();
    let added = cases.add(id, features, policies);
    if added.is_none() {
        warn(Problem::Full, || {
            format!(
                "exploring met over {MAX_CASES} sets of features, or {MAX_TALLIES} counting each policy; the rest got their first policy"
            )
        });
    }
    added
}

/// Ends the execution that [`begin`] chose for.
#[inline]
pub fn end(choice: Choice) {
    if choice.trial != 0 {
        let duration_ns = monotonic_ns().checked_sub(choice.start_ns);
        let tally = TUNER.get().and_then(|tuner| tuner.cases.as_ref()?.tally(choice.trial));
        if let Some((tally, duration_ns)) = tally.zip(duration_ns) {
            tally.add(duration_ns);
            HAS_NEWS.store(true, Relaxed);
        }
    }
}

/// What exploring has found so far.
pub struct Explored {
    /// In order of their ids, from 1.
    pub loops: Vec<&'static Loop>,
    /// Each with its id. Their loops are all among those.
    pub cases: Vec<(u32, &'static Case)>,
}

/// `None` if no trial has ended since the last call, unless `again`.
pub fn explored(again: bool) -> Option<Explored> {
    let tuner = TUNER.get().filter(|_| HAS_NEWS.swap(false, Relaxed) || again)?;
    let cases = tuner.cases.as_ref()?.iter().collect();
    Some(Explored { cases, loops: tuner.loops.iter().map_while(|it| Some(&**it.get()?)).collect() })
}

/// In a forked child, drops the trials that the parent will store.
pub fn forget_trials() {
    HAS_NEWS.store(false, Relaxed);
    TUNER.get().and_then(|tuner| tuner.cases.as_ref()).inspect(|cases| cases.forget_trials());
}
