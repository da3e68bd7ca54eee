//! Regression trees by least squares, with any number of outputs.
//!
//! A leaf must fit every policy's slowdown at once, and a tree be pruned by that and taken apart by
//! loop. smartcore's regressors fit one number.

use fastrand::Rng;

/// One observation. All have the same numbers of inputs and of outputs, none of them NaN.
pub(crate) struct Example {
    pub inputs: Vec<f64>,
    pub outputs: Vec<f64>,
}

pub(crate) struct Tree {
    /// The mean outputs of its examples.
    pub means: Vec<f64>,
    pub examples: usize,
    pub split: Option<Box<Split>>,
}

pub(crate) struct Split {
    pub input: usize,
    /// Half-way between the nearest examples.
    pub threshold: f64,
    /// Up to the threshold, and above it.
    pub sides: [Tree; 2],
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub depth: usize,
    /// The fewest examples in a leaf.
    pub leaf: usize,
}

impl Tree {
    /// There must be an example.
    pub fn grow(examples: &[&Example], shape: Shape) -> Self {
        let mut means = vec![0.0; examples[0].outputs.len()];
        for example in examples {
            add(&mut means, &example.outputs);
        }
        means.iter_mut().for_each(|sum| *sum /= examples.len() as f64);
        let best = (shape.depth > 0).then(|| best_split(examples, &means, shape.leaf)).flatten();
        let split = best.map(|(input, threshold)| {
            let (lower, upper): (Vec<_>, Vec<_>) =
                examples.iter().partition(|it| it.inputs[input] <= threshold);
            let shape = Shape { depth: shape.depth - 1, ..shape };
            let sides = [lower, upper].map(|side| Self::grow(&side, shape));
            Box::new(Split { input, threshold, sides })
        });
        Self { means, examples: examples.len(), split }
    }

    /// Trees, each of as many examples as there are, drawn with replacement.
    pub fn forest(examples: &[&Example], shape: Shape, trees: usize, rng: &mut Rng) -> Vec<Self> {
        let mut draw =
            || examples.iter().map(|_| examples[rng.usize(..examples.len())]).collect::<Vec<_>>();
        (0..trees).map(|_| Self::grow(&draw(), shape)).collect()
    }

    pub fn predict(&self, input: impl Fn(usize) -> f64) -> &[f64] {
        let mut at = self;
        while let Some(split) = &at.split {
            at = &split.sides[usize::from(input(split.input) > split.threshold)];
        }
        &at.means
    }
}

fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// The input and threshold that leave the least squared error. Of equals, the first input's.
fn best_split(examples: &[&Example], means: &[f64], leaf: usize) -> Option<(usize, f64)> {
    const NEGLIGIBLE: f64 = 1e-12;
    let (count, mut best, mut most) = (examples.len(), None, NEGLIGIBLE);
    if count < 2 * leaf {
        return None;
    }
    let (mut sorted, mut sums) = (Vec::new(), means.to_vec());
    for input in 0..examples[0].inputs.len() {
        sorted.clear();
        sorted.extend(examples.iter().map(|it| (it.inputs[input], &it.outputs)));
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        sums.fill(0.0);
        for (pair, below) in sorted.windows(2).zip(1..) {
            let (low, high) = (pair[0].0, pair[1].0);
            add(&mut sums, pair[0].1);
            if low == high || below < leaf || count - below < leaf {
                continue;
            }
            let excess = |(sum, mean): (&f64, &f64)| (sum - mean * below as f64).powi(2);
            let squares: f64 = sums.iter().zip(means).map(excess).sum();
            let gain = squares * count as f64 / (below * (count - below)) as f64;
            if gain > most * (1.0 + 1e-9) {
                // The middle of two adjacent numbers may round to the higher.
                let middle = Some(low.midpoint(high)).filter(|it| *it < high).unwrap_or(low);
                (best, most) = (Some((input, middle)), gain);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grow(rows: &[([f64; 2], f64)], depth: usize) -> Tree {
        let example = |&(inputs, output): &([f64; 2], f64)| Example {
            inputs: inputs.into(),
            outputs: vec![output],
        };
        let examples: Vec<Example> = rows.iter().map(example).collect();
        Tree::grow(&examples.iter().collect::<Vec<_>>(), Shape { depth, leaf: 1 })
    }

    #[test]
    fn a_step_is_found_in_the_input_that_has_it() {
        let rows = [([5.0, 1.0], 2.0), ([7.0, 2.0], 4.0), ([6.0, 6.0], 10.0), ([8.0, 7.0], 12.0)];
        let Split { input, threshold, sides } = *grow(&rows, 1).split.unwrap();
        assert_eq!((input, threshold), (1, 4.0));
        assert_eq!(sides.map(|it| (it.means[0], it.split.is_none())), [(3.0, true), (11.0, true)]);
    }

    #[test]
    fn adjacent_numbers_are_split_and_equal_outputs_are_not() {
        let low = 1f64.next_up();
        let tree = grow(&[([low, 0.0], 0.0), ([low.next_up(), 0.0], 1.0)], 9);
        assert_eq!([low, low.next_up()].map(|it| tree.predict(|_| it)[0]), [0.0, 1.0]);
        assert!(
            grow(&[([1.0, 2.0], 0.1), ([3.0, 4.0], 0.1), ([5.0, 0.0], 0.1)], 9).split.is_none()
        );
    }
}
