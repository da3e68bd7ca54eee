//! One level, in closed form.

use crate::Level;

/// λt / (e^(λr) (e^(λ(t+c)) − 1)). A latency loses as much at each failure as a longer restart.
pub(crate) fn efficiency(level: &Level, interval: f64) -> f64 {
    let step = interval + level.cost;
    let exposure = level.rate * step;
    let stretch = if exposure > 0.0 { exposure.exp_m1() / exposure } else { 1.0 };
    let recovery = level.restart + level.latency.unwrap_or(0.0);
    interval / step / stretch * (-level.rate * recovery).exp()
}

/// Young's first-order interval, √(2cM).
pub fn young(level: &Level) -> f64 {
    (2.0 * level.cost).sqrt() / level.rate.sqrt()
}

/// Daly's higher-order interval.
pub fn daly(level: &Level) -> f64 {
    match level.cost * level.rate / 2.0 {
        f @ ..1.0 => young(level) * (1.0 + f.sqrt() / 3.0 + f / 9.0) - level.cost,
        _ => 1.0 / level.rate,
    }
}

/// The exact optimum: x = λt solves −ln(1 − x) − x = λc.
pub(crate) fn best(level: &Level) -> f64 {
    let exposure = level.rate * level.cost;
    let shortest = level.latency.map_or(0.0, |latency| latency - level.cost);
    // Here the equation cancels to nothing, and Daly's series is exact to the last digit.
    if exposure < 1e-10 {
        return daly(level).max(shortest);
    }
    let (mut low, mut high) = (0.0_f64, 1.0);
    for _ in 0..80 {
        let x = low.midpoint(high);
        *(if -(-x).ln_1p() - x < exposure { &mut low } else { &mut high }) = x;
    }
    (high / level.rate).max(shortest)
}
