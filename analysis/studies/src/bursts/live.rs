//! The clusters of a running job: found in a sample of its bursts, by which later ones are classified.

use anyhow::Result;
use laggard_bursts::{Classifier, Label, NOISE};
use laggard_dump::Run;
use laggard_run::survey::Survey;
use serde::Serialize;

use super::from_run::Reader;
use super::method::{Method, rows_of};
use super::space::Space;
use super::summary::{Cluster, describe};
use super::table::Bursts;

/// The processes that are followed, and the rows of all that one look reads.
const PROCESSES: usize = 16;
const ROWS: usize = 1 << 20;
/// The fewest bursts that are clustered, and the most that are kept.
const FIRST_SAMPLE: usize = 40;
const RECENT: usize = 20_000;
/// Clusters are found again when they fit that much less of the time than they did.
const DECLINE: f64 = 0.2;

/// What `top --json` adds to the report.
#[derive(Clone, Serialize)]
pub struct Phases {
    /// The bursts in which the clusters were found.
    pub sampled: usize,
    /// The bursts that have been classified since.
    pub classified: usize,
    /// The latest bursts, which the clusters' figures are of.
    pub recent: usize,
    /// Most time first, when they were found.
    pub clusters: Vec<Cluster>,
}

struct Model {
    space: Space,
    classifier: Classifier,
    clusters: usize,
    sampled: usize,
    /// The share of its sample's time that was in a cluster.
    fit: f64,
}

/// Follows the clusters of one run.
#[derive(Default)]
pub struct Live {
    reader: Reader,
    followed: Vec<String>,
    model: Option<Model>,
    classified: usize,
}

impl Model {
    fn learn(bursts: &Bursts) -> Result<Self> {
        let found = Method::default().cluster(bursts)?;
        let (points, clusters) = (found.space.points(bursts, &found.rows)?, found.eps.len());
        let fit = describe(bursts, &found.labels, clusters).iter().map(|it| it.share).sum();
        let classifier = Classifier::new(&points, &found.kept_labels(), found.eps);
        Ok(Self { space: found.space, classifier, clusters, sampled: bursts.len, fit })
    }

    fn classify(&self, bursts: &Bursts) -> Result<Vec<Cluster>> {
        let (mut is_kept, mut labels) = (vec![true; bursts.len], vec![NOISE; bursts.len]);
        self.space.admit(bursts, &mut is_kept)?;
        let rows = rows_of(&is_kept);
        let found: Vec<Label> = self.classifier.classify(&self.space.points(bursts, &rows)?);
        rows.iter().zip(found).for_each(|(&row, label)| labels[row as usize] = label);
        Ok(describe(bursts, &labels, self.clusters))
    }
}

impl Live {
    /// `None` until there are enough bursts.
    pub fn look(&mut self, run: &Run) -> Result<Option<Phases>> {
        for process in laggard_run::survey::spread(run.processes(), PROCESSES) {
            if self.followed.len() < PROCESSES && !self.followed.contains(process) {
                self.followed.push(process.clone());
            }
        }
        let followed = run.processes().iter().filter(|it| self.followed.contains(it));
        let before = self.reader.bursts.len;
        self.reader.read(&mut Survey::of(run, followed)?, ROWS / self.followed.len().max(1))?;
        let bursts = &mut self.reader.bursts;
        self.classified += bursts.len - before;
        if bursts.len > RECENT {
            let mut rows: Vec<u32> = (0..bursts.len as u32).collect();
            rows.sort_by(|&a, &b| bursts.time[a as usize].total_cmp(&bursts.time[b as usize]));
            *bursts = bursts.select(&rows[bursts.len - RECENT..]);
        }
        if bursts.len < FIRST_SAMPLE {
            return Ok(None);
        }
        // A small sample shows too little of each cluster's edge.
        let usable = self.model.take().filter(|it| bursts.len < 4 * it.sampled).and_then(|model| {
            let clusters = model.classify(bursts).ok()?;
            let fit: f64 = clusters.iter().map(|it| it.share).sum();
            (fit >= model.fit - DECLINE).then_some((model, clusters))
        });
        let (model, clusters) = match usable {
            Some(both) => both,
            None => {
                self.classified = 0;
                Model::learn(bursts)
                    .and_then(|model| model.classify(bursts).map(|it| (model, it)))?
            }
        };
        let sampled = self.model.insert(model).sampled;
        Ok(Some(Phases { sampled, classified: self.classified, recent: bursts.len, clusters }))
    }
}
