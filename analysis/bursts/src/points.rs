//! Points with any number of coordinates.

/// Their coordinates are finite.
#[derive(Clone, Debug)]
pub struct Points {
    dimensions: usize,
    coordinates: Vec<f64>,
}

impl Points {
    /// `coordinates` has those of each point in turn.
    pub fn new(dimensions: usize, coordinates: Vec<f64>) -> Self {
        assert!(dimensions > 0 && coordinates.len().is_multiple_of(dimensions));
        Self { dimensions, coordinates }
    }

    /// The coordinates that each has.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.dimensions
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.coordinates.is_empty()
    }

    /// One point.
    #[inline]
    pub fn get(&self, at: usize) -> &[f64] {
        &self.coordinates[at * self.dimensions..][..self.dimensions]
    }

    /// Those at some places, in that order.
    pub fn select(&self, places: &[u32]) -> Self {
        let mut coordinates = Vec::with_capacity(places.len() * self.dimensions);
        places.iter().for_each(|&at| coordinates.extend_from_slice(self.get(at as usize)));
        Self { dimensions: self.dimensions, coordinates }
    }
}

/// The square of the distance.
#[inline]
pub(crate) fn squared(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}
