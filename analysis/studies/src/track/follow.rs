//! Clusters each input, and pairs the clusters. The JSON keys are a promise; `docs/reference/json.md` has them.

use anyhow::{Context, Result};
use laggard_bursts::{Frame, Label, NOISE, join_simultaneous, renumber};
use serde::Serialize;

use crate::bursts::summary::{Cluster, describe};
use crate::bursts::table::{Bursts, pick};
use crate::bursts::{Clustering, Method, Space};
use crate::sheet::Words;

/// Pairing takes time by the square of the clusters, so only the largest are followed.
const MOST_CLUSTERS: Label = 256;

/// Clusters, paired across inputs.
#[derive(Serialize)]
pub struct Tracking {
    /// In order.
    pub inputs: Vec<Input>,
    /// What bursts were compared by.
    pub dimensions: Vec<String>,
    /// Most time first.
    pub tracks: Vec<Track>,
    /// What the user should know.
    pub notes: Vec<String>,
    /// The dimensions, scaled to all inputs.
    #[serde(skip)]
    pub space: Space,
    /// Whether durations are known to be nanoseconds.
    #[serde(skip)]
    pub is_in_ns: bool,
}

/// A run or file, or a window of one.
#[derive(Serialize)]
pub struct Input {
    /// Its path, and which window.
    pub name: String,
    /// All of its own.
    pub bursts: usize,
    /// Those that they are from, or 0 if that is unknown.
    pub threads: usize,
    /// Those found in it alone.
    pub clusters: usize,
}

/// The clusters of all inputs that are the same code.
#[derive(Serialize)]
pub struct Track {
    /// Its number, from 0.
    pub track: usize,
    /// What ends most of its bursts.
    pub site: Option<String>,
    /// For each input.
    pub stages: Vec<Option<Stage>>,
}

/// A track in one input.
#[derive(Serialize)]
pub struct Stage {
    /// Their numbers in `laggard bursts`.
    pub clusters: Vec<Label>,
    /// The mean in each dimension.
    pub position: Vec<f64>,
    /// Of those clusters together.
    pub figures: Cluster,
}

pub fn follow(method: &Method, inputs: &[(String, Bursts)]) -> Result<Tracking> {
    let (mut space, note) = method.space(&inputs.iter().map(|it| &it.1).collect::<Vec<_>>())?;
    let cluster = |(name, bursts): &(String, Bursts)| {
        method.cluster_in(space.clone(), bursts).with_context(|| format!("in {name}"))
    };
    let found = inputs.iter().map(cluster).collect::<Result<Vec<_>>>()?;
    let kept: Vec<_> = inputs.iter().zip(&found).map(|(input, it)| (&input.1, &*it.rows)).collect();
    space.fit(&kept, true)?;

    let (mut sites, mut frames) = (Words::default(), Vec::new());
    for ((bursts, rows), clustering) in kept.iter().zip(&found) {
        let (mut sequences, mut labels) =
            (bursts.sequences().select(bursts.len, rows), clustering.kept_labels());
        let ids: Vec<u32> = bursts.sites.iter().map(|site| sites.id(site)).collect();
        sequences.sites = pick(&ids, &sequences.sites);
        labels.iter_mut().filter(|it| **it >= MOST_CLUSTERS).for_each(|it| *it = NOISE);
        if sequences.can_be_scored() {
            join_simultaneous(&sequences, &mut labels, 0);
        }
        renumber(&mut labels, &pick(&bursts.weights().1, rows), 0.0);
        frames.push(Frame { points: space.points(bursts, rows)?, labels, sequences });
    }
    let groups =
        laggard_bursts::track(&frames, &space.0.iter().map(|it| it.unit()).collect::<Vec<_>>());

    let mut tracks: Vec<Track> =
        groups.iter().map(|_| Track { track: 0, site: None, stages: Vec::new() }).collect();
    for (at, ((bursts, rows), frame)) in kept.iter().zip(&frames).enumerate() {
        let mut track_of = vec![NOISE; MOST_CLUSTERS as usize];
        for (group, track) in groups.iter().zip(0..) {
            group[at].iter().for_each(|&label| track_of[label as usize] = track);
        }
        let (mut labels, mut members) = (vec![NOISE; bursts.len], vec![Vec::new(); tracks.len()]);
        for (&row, &label) in rows.iter().zip(&frame.labels).filter(|it| *it.1 != NOISE) {
            labels[row as usize] = track_of[label as usize];
            members[track_of[label as usize] as usize].push(row);
        }
        let values =
            space.0.iter().map(|it| it.dimension.values(bursts)).collect::<Result<Vec<_>>>()?;
        let described = describe(bursts, &labels, tracks.len());
        for ((track, rows), mut figures) in tracks.iter_mut().zip(members).zip(described) {
            let mut clusters = pick(&found[at].labels, &rows);
            clusters.sort_unstable();
            clusters.dedup();
            let mean = |column: &[f64]| pick(column, &rows).iter().sum::<f64>() / rows.len() as f64;
            let position = values.iter().map(|column| mean(column)).collect();
            track.site = track.site.take().or(figures.sites.first().map(|it| it.name.clone()));
            track.stages.push(clusters.first().copied().map(|first| {
                figures.cluster = first as usize;
                Stage { clusters, position, figures }
            }));
        }
    }
    let weight =
        |track: &Track| track.stages.iter().flatten().map(|it| it.figures.share).sum::<f64>();
    tracks.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    tracks.iter_mut().enumerate().for_each(|(at, track)| track.track = at);

    let own_notes = inputs
        .iter()
        .zip(&found)
        .flat_map(|((name, _), it)| it.notes.iter().map(move |note| format!("{name}: {note}")));
    let has_gap = tracks.iter().any(|it| it.stages.iter().any(Option::is_none));
    let gap = has_gap.then(|| {
        "Where a track is missing, its code may still have run: bursts that are scattered, or have \
        little of the time, make no cluster. See --min-share and --keep."
            .into()
    });
    let input =
        |(((name, bursts), frame), found): ((&(String, Bursts), &Frame), &Clustering)| Input {
            name: name.clone(),
            bursts: bursts.len,
            threads: frame.sequences.threads.len(),
            clusters: found.eps.len(),
        };
    Ok(Tracking {
        inputs: inputs.iter().zip(&frames).zip(&found).map(input).collect(),
        dimensions: space.0.iter().map(|axis| axis.title()).collect(),
        tracks,
        notes: note.into_iter().chain(own_notes).chain(gap).collect(),
        space,
        is_in_ns: inputs.iter().all(|(_, bursts)| bursts.is_in_ns),
    })
}
