//! What one domain's messages say about another's clock.
//!
//! A message sent at `x` and received at `x + y` shows that the receiver's clock was at most `y`
//! ahead at `x`. With steady drifts the true lead is a line, so it lies under the lower convex hull
//! of those points, and the other points add nothing.

use serde::{Deserialize, Serialize};

/// Dropping a point only loosens the bound. Which goes depends on their order, so none does until all are there,
/// unless there are far more than real clocks give.
const MOST_POINTS: usize = 24;
const MOST_GATHERED: usize = 1024;

type Point = (i64, i64);

/// Twice the area by which `middle` hangs below the chord between its neighbours.
fn sag(left: Point, middle: Point, right: Point) -> i128 {
    let from_left = |point: Point| (i128::from(point.0 - left.0), i128::from(point.1 - left.1));
    let (middle, right) = (from_left(middle), from_left(right));
    middle.0 * right.1 - middle.1 * right.0
}

fn sag_at(points: &[Point], at: usize) -> i128 {
    sag(points[at - 1], points[at], points[at + 1])
}

/// A lower convex hull, by ascending `x`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Hull(Vec<Point>);

impl Hull {
    pub fn add(&mut self, sent: i64, received: i64) {
        self.insert((sent, received - sent));
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|point| self.insert(point));
    }

    fn insert(&mut self, new: Point) {
        let points = &mut self.0;
        let mut at = points.partition_point(|point| point.0 < new.0);
        match (points[..at].last(), points.get(at)) {
            (_, Some(same)) if same.0 == new.0 => points[at].1 = same.1.min(new.1),
            (Some(&left), Some(&right)) if sag(left, new, right) <= 0 => return,
            _ => points.insert(at, new),
        }
        while at >= 2 && sag_at(points, at - 1) <= 0 {
            at -= 1;
            points.remove(at);
        }
        while at + 2 < points.len() && sag_at(points, at + 1) <= 0 {
            points.remove(at + 1);
        }
        self.thin_to(MOST_GATHERED);
    }

    /// Call once it has all its points.
    pub fn thin(&mut self) {
        self.thin_to(MOST_POINTS);
    }

    fn thin_to(&mut self, most: usize) {
        let points = &mut self.0;
        while points.len() > most {
            let height =
                |&at: &usize| sag_at(points, at) / i128::from(points[at + 1].0 - points[at - 1].0);
            points.remove((1..points.len() - 1).min_by_key(height).unwrap_or(0));
        }
    }

    /// Whether a message was received before it was sent, with the times as they are.
    pub fn runs_backwards(&self) -> bool {
        self.0.iter().any(|point| point.1 < 0)
    }

    /// The bound on the receiver's clock, if the two differ in rate by at most `most_drift`.
    pub fn ceiling(&self, most_drift: f64) -> Ceiling {
        let slope =
            |left: Point, right: Point| (right.1 - left.1) as f64 / (right.0 - left.0) as f64;
        let mut points = &self.0[..];
        while points.len() > 1 && slope(points[0], points[1]) < -most_drift {
            points = &points[1..];
        }
        while let [.., left, right] = *points
            && slope(left, right) > most_drift
        {
            points = &points[..points.len() - 1];
        }
        Ceiling { points: points.into(), most_drift }
    }
}

/// From what one clock reads to the most that another can read at that instant. It never falls.
pub(crate) struct Ceiling {
    /// Not empty.
    points: Box<[Point]>,
    most_drift: f64,
}

impl Ceiling {
    pub fn at(&self, x: i64) -> i64 {
        let after = self.points.partition_point(|point| point.0 <= x);
        let (from, slope) = match (self.points[..after].last(), self.points.get(after)) {
            (Some(left), Some(right)) => {
                (*left, (right.1 - left.1) as f64 / (right.0 - left.0) as f64)
            }
            (Some(last), None) => (*last, self.most_drift),
            (None, _) => (self.points[0], -self.most_drift),
        };
        x + from.1 + ((x - from.0) as f64 * slope).ceil() as i64
    }

    /// The same fact with time running backwards, when the receiver sends: from minus its clock to
    /// the most that minus the sender's can be.
    pub fn mirrored(&self) -> Self {
        let points = self.points.iter().rev().map(|&(x, y)| (-(x + y), y)).collect();
        Self { points, most_drift: self.most_drift }
    }
}
