//! How good the models are. The JSON keys are a promise; `docs/policies.md` describes each.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use laggard_learn::policies::{Case, Loop, Method, held_out, train};
use laggard_policy::Rule;
use laggard_symbols::CLASSES;
use serde::Serialize;

use super::trials::Trials;
use super::{Arguments, FeatureSet, Learner};
use crate::progress::Progress;
use crate::terminal::plural;

/// A choice that is at most this much slower than the best is a good one.
const TOLERANCE: f64 = 0.05;

#[derive(Serialize)]
pub struct Outcome {
    pub runs: usize,
    pub cases: usize,
    pub trials: u64,
    /// Whether the scores come from the runs of `--test`.
    pub tested: bool,
    pub saved: Option<String>,
    pub warnings: Vec<String>,
    pub models: Vec<Model>,
    pub fixed: Vec<Fixed>,
    pub loops: Vec<LoopRow>,
}

#[derive(Serialize)]
pub struct Model {
    pub(super) features: FeatureSet,
    pub(super) learner: Learner,
    /// Whether it is the one that is saved.
    pub chosen: bool,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Serialize)]
pub struct Fixed {
    /// `None` for each loop's first, where loops differ in that.
    pub policy: Option<String>,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Serialize)]
pub struct Score {
    pub cases: usize,
    pub accuracy: f64,
    pub within_5_percent: f64,
    pub mean_slowdown: f64,
    pub worst_slowdown: f64,
    /// Of all executions together.
    pub total_slowdown: f64,
}

#[derive(Serialize)]
pub struct LoopRow {
    pub name: String,
    pub loop_type: String,
    pub policies: Vec<String>,
    pub features: Vec<String>,
    pub mix: Option<BTreeMap<&'static str, f64>>,
    /// The model's choices, unless they depend on several features.
    pub ranges: Option<Vec<Range>>,
    pub cases: Vec<CaseRow>,
}

#[derive(Serialize)]
pub struct Range {
    /// `None` in the last.
    pub up_to: Option<f64>,
    pub policy: usize,
}

#[derive(Serialize)]
pub struct CaseRow {
    pub features: Vec<f64>,
    pub times_ns: Vec<f64>,
    pub executions: u64,
    pub choice: usize,
}

/// A case that a model has not seen, by the place of its loop, with the model's choice.
type Verdict<'a> = (usize, &'a Case, usize);

impl Outcome {
    pub fn of(
        trials: &Trials,
        tests: Option<&Trials>,
        rules: &[Rule],
        arguments: &Arguments,
    ) -> Result<Self> {
        let (loops, mut warnings) = (&trials.loops, trials.warnings.clone());
        let fresh = tests.map(|tests| unseen(loops, &tests.loops, &mut warnings)).transpose()?;
        let (mut models, mut judged) = (Vec::new(), Vec::new());
        let sets = FeatureSet::value_variants().iter().copied();
        let sets = sets.filter(|it| *it != FeatureSet::Mix || trials.has_mixes());
        let progress = Progress::start("training", Some(2 * sets.clone().count() as u64));
        for (features, learner) in sets.flat_map(|it| [(it, Learner::Tree), (it, Learner::Forest)])
        {
            judged = verdicts(loops, fresh.as_deref(), arguments.method(features, learner));
            let chosen = (features, learner) == (arguments.features, arguments.learner);
            let score = Score::of(judged.iter().map(|&(_, case, choice)| (case, choice)));
            models.extend(score.map(|score| Model { features, learner, chosen, score }));
            progress.advance(1);
        }
        let cases = || loops.iter().flat_map(|it| &it.cases);
        Ok(Self {
            runs: trials.runs,
            cases: cases().count(),
            trials: cases().fold(0, |sum, it| it.executions.saturating_add(sum)),
            tested: tests.is_some(),
            saved: arguments.output.as_ref().map(|path| path.display().to_string()),
            warnings,
            models,
            fixed: fixed(loops, &judged),
            loops: loops.iter().zip(rules).map(|(it, rule)| LoopRow::of(it, rule)).collect(),
        })
    }
}

/// The tested cases at sizes that their loops were not trained on.
fn unseen<'a>(
    loops: &[Loop],
    tests: &'a [Loop],
    warnings: &mut Vec<String>,
) -> Result<Vec<(usize, &'a Case)>> {
    let places: HashMap<_, usize> = loops.iter().map(|it| &it.signature).zip(0..).collect();
    let mut fresh = Vec::new();
    for (test, &at) in tests.iter().filter_map(|it| Some((it, places.get(&it.signature)?))) {
        let seen: HashSet<_> = loops[at].cases.iter().map(Case::size).collect();
        fresh.extend(test.cases.iter().filter(|it| !seen.contains(&it.size())).map(|it| (at, it)));
    }
    ensure!(!fresh.is_empty(), "the runs of --test have none of these loops at a new size");
    let others = tests.iter().map(|it| it.cases.len()).sum::<usize>() - fresh.len();
    if others > 0 {
        let cases = plural(others as u64, "case");
        warnings.push(format!(
            "{cases} of --test left out, of other loops or of sizes that were trained on"
        ));
    }
    Ok(fresh)
}

fn verdicts<'a>(
    loops: &'a [Loop],
    fresh: Option<&[(usize, &'a Case)]>,
    method: Method,
) -> Vec<Verdict<'a>> {
    if let Some(fresh) = fresh {
        let rules = train(loops, method);
        return fresh
            .iter()
            .map(|&(at, it)| (at, it, rules[at].choose(&it.features) as usize))
            .collect();
    }
    let of_loop = |(choices, at): (Vec<Option<usize>>, usize)| {
        loops[at].cases.iter().zip(choices).filter_map(move |(it, choice)| Some((at, it, choice?)))
    };
    held_out(loops, method).into_iter().zip(0..).flat_map(of_loop).collect()
}

/// The same cases with one policy throughout, fastest first.
fn fixed(loops: &[Loop], judged: &[Verdict]) -> Vec<Fixed> {
    let policies = |verdict: &Verdict| &loops[verdict.0].signature.policies;
    let Some(names) = judged.first().map(policies) else { return Vec::new() };
    let always = |name: Option<&String>| {
        let place = |it| name.map_or(Some(0), |name| policies(it).iter().position(|it| it == name));
        let choices: Option<Vec<_>> = judged.iter().map(|it| Some((it.1, place(it)?))).collect();
        Some(Fixed { policy: name.cloned(), score: Score::of(choices?)? })
    };
    let defaults_differ = judged.iter().any(|it| policies(it)[0] != names[0]);
    let all = names.iter().map(Some).chain(defaults_differ.then_some(None));
    let mut all: Vec<Fixed> = all.filter_map(always).collect();
    all.sort_by(|a, b| a.score.total_slowdown.total_cmp(&b.score.total_slowdown));
    all
}

impl Score {
    fn of<'a>(choices: impl IntoIterator<Item = (&'a Case, usize)>) -> Option<Self> {
        let (mut slowdowns, mut total_ns, mut best_ns) = (Vec::new(), 0.0, 0.0);
        for (case, policy) in choices {
            slowdowns.push(case.slowdown(policy));
            total_ns += case.times_ns[policy] * case.executions as f64;
            best_ns += case.best_ns() * case.executions as f64;
        }
        let cases = slowdowns.len();
        let within =
            |most| slowdowns.iter().filter(|it| **it <= most).count() as f64 / cases as f64;
        Some(Self {
            cases,
            accuracy: within(0.0),
            within_5_percent: within(TOLERANCE),
            mean_slowdown: laggard_learn::statistics::mean(&slowdowns),
            worst_slowdown: slowdowns.iter().copied().reduce(f64::max)?,
            total_slowdown: total_ns / best_ns - 1.0,
        })
    }
}

impl LoopRow {
    pub fn of(it: &Loop, rule: &Rule) -> Self {
        let row = |case: &Case| CaseRow {
            features: case.features.clone(),
            times_ns: case.times_ns.clone(),
            executions: case.executions,
            choice: rule.choose(&case.features) as usize,
        };
        Self {
            name: it.signature.name.clone(),
            loop_type: it.loop_type.clone(),
            policies: it.signature.policies.clone(),
            features: it.signature.features.clone(),
            mix: (!it.mix.is_empty()).then(|| CLASSES.into_iter().zip(it.mix.clone()).collect()),
            ranges: (it.signature.features.len() <= 1).then(|| ranges(rule)),
            cases: it.cases.iter().map(row).collect(),
        }
    }
}

fn ranges(rule: &Rule) -> Vec<Range> {
    let range = |(end, policy): (f64, u32)| Range {
        up_to: end.is_finite().then_some(end),
        policy: policy as usize,
    };
    rule.ranges().into_iter().map(range).collect()
}
