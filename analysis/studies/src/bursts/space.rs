//! Takes bursts to points whose dimensions run from 0 to 1.

use std::borrow::Cow;

use anyhow::Result;
use laggard_bursts::Points;

use super::dimension::{Dimension, is_event};
use super::table::{Bursts, DURATION};

/// Below about this many, a software event's count says nothing of the code.
const STRAY_EVENTS: f64 = 16.0;
/// Durations closer than this ratio differ only by jitter.
const JITTER: f64 = 0.01;
const FINEST_EPS: f64 = 2e-4;

/// A dimension, with its scale.
#[derive(Clone)]
pub struct Axis {
    /// What it measures.
    pub dimension: Dimension,
    /// For a logarithm, what is added first.
    pub log_offset: Option<f64>,
    low: f64,
    span: f64,
}

/// The dimensions that bursts are compared in.
#[derive(Clone)]
pub struct Space(pub Vec<Axis>);

impl Axis {
    /// Amounts get a logarithm, unless they have been scaled already.
    fn new(dimension: &Dimension, inputs: &[&Bursts]) -> Result<Self> {
        let key = dimension.key();
        let all = inputs.iter().map(|it| dimension.values(it)).collect::<Result<Vec<_>>>()?;
        let values = || all.iter().flat_map(|it| it.iter().copied()).filter(|it| it.is_finite());
        let is_amount = key == DURATION || is_event(&key);
        let log_offset = match dimension.is_log {
            Some(false) => None,
            None if !is_amount => None,
            None if key == "page_faults" && dimension.is_default => Some(STRAY_EVENTS),
            _ if values().all(|it| it > 0.0) => Some(0.0),
            _ if values().all(|it| it >= 0.0 && it.fract() == 0.0) && key != DURATION => Some(1.0),
            _ if dimension.is_default => Some(0.0),
            is_log => is_log.map(|_| 0.0),
        };
        Ok(Self { dimension: dimension.clone(), log_offset, low: 0.0, span: 1.0 })
    }

    /// Not finite for a burst that has no place on it.
    fn positions<'a>(&self, bursts: &'a Bursts) -> Result<Cow<'a, [f64]>> {
        let values = self.dimension.values(bursts)?;
        let log = |offset: f64| values.iter().map(|it| (it + offset).ln()).collect();
        Ok(self.log_offset.map(log).unwrap_or(values))
    }

    /// Scaling a narrow range to 1 would make phases of its noise.
    fn least_span(&self, is_refined: bool) -> f64 {
        match (&*self.dimension.key(), self.log_offset.is_some()) {
            ("on_cpu", false) => 1.0,
            ("page_faults", true) if self.dimension.is_default => 1000f64.ln(),
            (DURATION, true) if is_refined => 100f64.ln(),
            ("instructions", true) if is_refined => 10f64.ln(),
            ("ipc", false) if is_refined => 1.0,
            _ => f64::MIN_POSITIVE,
        }
    }

    /// For an amount, the distance that stands for a factor of e. Otherwise 0.
    pub fn unit(&self) -> f64 {
        let is_amount = self.log_offset.is_some() && !self.dimension.name.contains('/');
        if is_amount && self.span > 1e-9 { self.dimension.weight / self.span } else { 0.0 }
    }

    /// Its name, which says if it is a logarithm.
    pub fn title(&self) -> String {
        format!("{}{}", if self.log_offset.is_some() { "log " } else { "" }, self.dimension.name)
    }
}

impl Space {
    pub(crate) fn new(dimensions: &[Dimension], inputs: &[&Bursts]) -> Result<Self> {
        dimensions.iter().map(|it| Axis::new(it, inputs)).collect::<Result<_>>().map(Self)
    }

    /// Clears the flag of each burst that has no place in it.
    pub(crate) fn admit(&self, bursts: &Bursts, is_kept: &mut [bool]) -> Result<()> {
        for axis in &self.0 {
            let positions = axis.positions(bursts)?;
            // Differences between larger values would overflow.
            is_kept.iter_mut().zip(&*positions).for_each(|(kept, it)| *kept &= it.abs() < 1e150);
        }
        Ok(())
    }

    /// Scales it to some admitted bursts of each input.
    pub(crate) fn fit(&mut self, inputs: &[(&Bursts, &[u32])], is_refined: bool) -> Result<()> {
        for axis in &mut self.0 {
            let (mut low, mut high) = (f64::MAX, f64::MIN);
            for (bursts, rows) in inputs {
                let positions = axis.positions(bursts)?;
                for value in rows.iter().map(|&row| positions[row as usize]) {
                    (low, high) = (low.min(value), high.max(value));
                }
            }
            (axis.low, axis.span) = (low, (high - low).max(axis.least_span(is_refined)));
        }
        Ok(())
    }

    pub(crate) fn points(&self, bursts: &Bursts, rows: &[u32]) -> Result<Points> {
        let mut coordinates = vec![0.0; rows.len() * self.0.len()];
        for (at, axis) in self.0.iter().enumerate() {
            let positions = axis.positions(bursts)?;
            for (point, &row) in coordinates.chunks_mut(self.0.len()).zip(rows) {
                point[at] =
                    (positions[row as usize] - axis.low) / axis.span * axis.dimension.weight;
            }
        }
        Ok(Points::new(self.0.len(), coordinates))
    }

    /// The smallest Eps that means anything.
    pub fn finest(&self) -> f64 {
        let durations = self.0.iter().filter(|axis| axis.dimension.key() == DURATION);
        durations.map(|axis| JITTER * axis.unit()).fold(FINEST_EPS, f64::max)
    }
}
