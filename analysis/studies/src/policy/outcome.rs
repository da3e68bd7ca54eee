//! How good the models are. The JSON keys are a promise; `docs/reference/json.md` describes each.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use laggard_learn::policies::{Case, Loop, Method, held_out, train};
use laggard_policy::Rule;
use laggard_progress::Progress;
use laggard_symbols::CLASSES;
use laggard_words::plural;
use serde::Serialize;

use super::trials::Trials;
use super::{FeatureSet, Learner, Options};

/// A choice that is at most this much slower than the best is a good one.
const TOLERANCE: f64 = 0.05;

/// A model, and how it and others do on sizes that they have not seen.
#[derive(Serialize)]
pub struct Outcome {
    /// Those with trials.
    pub runs: usize,
    /// The loops and sizes that were tried.
    pub cases: usize,
    /// All their executions.
    pub trials: u64,
    /// Whether the scores come from the runs of `--test`.
    pub tested: bool,
    /// Where the caller has put the model, if anywhere.
    pub saved: Option<String>,
    /// What limits the trials.
    pub warnings: Vec<String>,
    /// Empty if there is no size to hold out.
    pub models: Vec<Model>,
    /// Fastest first.
    pub fixed: Vec<Fixed>,
    /// In order of name.
    pub loops: Vec<LoopRow>,
    #[serde(skip)]
    pub(super) rules: Vec<Rule>,
}

/// One way of learning, judged.
#[derive(Serialize)]
pub struct Model {
    /// What it was trained on.
    pub features: FeatureSet,
    /// Its kind.
    pub learner: Learner,
    /// Whether it is the one that is saved.
    pub chosen: bool,
    /// How it did.
    #[serde(flatten)]
    pub score: Score,
}

/// One policy for every case, judged.
#[derive(Serialize)]
pub struct Fixed {
    /// `None` for each loop's first, where loops differ in that.
    pub policy: Option<String>,
    /// How it did.
    #[serde(flatten)]
    pub score: Score,
}

/// Choices against the best. A slowdown of 0 is none.
#[derive(Serialize)]
pub struct Score {
    /// Those that were judged.
    pub cases: usize,
    /// The share that got the best policy.
    pub accuracy: f64,
    /// The share that got one nearly as good.
    pub within_5_percent: f64,
    /// Over the cases.
    pub mean_slowdown: f64,
    /// Of any case.
    pub worst_slowdown: f64,
    /// Of all executions together.
    pub total_slowdown: f64,
}

/// One loop's trials.
#[derive(Serialize)]
pub struct LoopRow {
    /// As it was declared.
    pub name: String,
    /// Likewise.
    pub loop_type: String,
    /// Their names.
    pub policies: Vec<String>,
    /// Their names.
    pub features: Vec<String>,
    /// The number of its instructions, and the share of each class.
    pub mix: Option<BTreeMap<&'static str, f64>>,
    /// The model's choices, unless they depend on several features.
    pub ranges: Option<Vec<Range>>,
    /// In order of size.
    pub cases: Vec<CaseRow>,
}

/// The values of a loop's one feature that get one policy.
#[derive(Serialize)]
pub struct Range {
    /// `None` in the last.
    pub up_to: Option<f64>,
    /// A place in the loop's policies.
    pub policy: usize,
}

/// One loop at one size.
#[derive(Serialize)]
pub struct CaseRow {
    /// Their values.
    pub features: Vec<f64>,
    /// The usual time, by policy.
    pub times_ns: Vec<f64>,
    /// With all policies.
    pub executions: u64,
    /// The model's, as a place in the loop's policies.
    pub choice: usize,
}

/// A case that a model has not seen, by the place of its loop, with the model's choice.
type Verdict<'a> = (usize, &'a Case, usize);

impl Outcome {
    pub(super) fn judge(
        trials: &Trials,
        tests: Option<&Trials>,
        rules: Vec<Rule>,
        options: &Options,
    ) -> Result<Self> {
        let (loops, mut warnings) = (&trials.loops, trials.warnings.clone());
        let fresh = tests.map(|tests| unseen(loops, &tests.loops, &mut warnings)).transpose()?;
        let (mut models, mut judged) = (Vec::new(), Vec::new());
        let sets = [FeatureSet::Size, FeatureSet::Callsite, FeatureSet::Mix].into_iter();
        let sets = sets.filter(|it| *it != FeatureSet::Mix || trials.has_mixes());
        let progress = Progress::start("training", Some(2 * sets.clone().count() as u64));
        for (features, learner) in sets.flat_map(|it| [(it, Learner::Tree), (it, Learner::Forest)])
        {
            judged = verdicts(loops, fresh.as_deref(), options.method(features, learner));
            let chosen = (features, learner) == (options.features, options.learner);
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
            saved: None,
            warnings,
            models,
            fixed: fixed(loops, &judged),
            loops: loops.iter().zip(&rules).map(|(it, rule)| LoopRow::of(it, rule)).collect(),
            rules,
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
    pub(super) fn of(it: &Loop, rule: &Rule) -> Self {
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
