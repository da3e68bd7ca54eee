//! The regions, each with its distribution.

use std::collections::BTreeMap;

use laggard_report::{Region, Report};
use serde::Serialize;

use super::text;
use crate::add;

const MOST_REGIONS: usize = 2000;
const BINS_PER_OCTAVE: f64 = 4.0;

#[derive(Serialize)]
pub struct Profile {
    regions: Vec<Row>,
    omitted: usize,
    bins_per_octave: f64,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    region: Region,
    /// Bin k holds the durations from 2^(k / `bins_per_octave`) ns.
    bins: Vec<(u32, u64)>,
}

pub fn gather(report: &Report) -> Profile {
    let row = |region: &Region| {
        let mut bins = BTreeMap::new();
        for &(ns, count) in &region.buckets {
            add(
                bins.entry(((ns.max(1) as f64).log2() * BINS_PER_OCTAVE) as u32).or_default(),
                count,
            );
        }
        let sites = region.sites.iter().take(2).map(|site| text(site)).collect();
        let (name, policies, buckets) = (text(&region.name), Vec::new(), Vec::new());
        let region = Region { name, sites, policies, buckets, ..*region };
        Row { region, bins: bins.into_iter().collect() }
    };
    Profile {
        regions: report.regions.iter().take(MOST_REGIONS).map(row).collect(),
        omitted: report.regions.len().saturating_sub(MOST_REGIONS),
        bins_per_octave: BINS_PER_OCTAVE,
    }
}
