//! The levels of a machine with tiers of storage.

use crate::{Invalid, Level, Model};

/// Stores of one kind: node-local disks, burst buffers, a file system.
#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    /// How many stores of the tier before share one of these; for the first tier, how many nodes.
    /// `None` is all of them.
    pub shared_by: Option<f64>,
    /// The bandwidth of one store.
    pub write: f64,
    /// The same, for reading.
    pub read: f64,
}

/// How a level uses a tier.
#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    /// Counted from 0.
    pub tier: usize,
    /// Of the failures that need this level, for one node.
    pub node_rate: f64,
    /// How fast a node makes its partner copy or its parity, if it does.
    pub encoding: Option<f64>,
    /// If the level is asynchronous, how long it stops the application.
    pub overhead: Option<f64>,
}

/// A job on a machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    /// Those of the job.
    pub nodes: f64,
    /// One node's checkpoint.
    pub size: f64,
    /// With uncoordinated checkpoints, the nodes that restart together.
    pub cluster: Option<f64>,
    /// Nearest first.
    pub tiers: Vec<Tier>,
    /// Cheapest first.
    pub schemes: Vec<Scheme>,
}

impl Storage {
    /// A transfer takes the size, times the nodes that use a store at once, over its bandwidth.
    pub fn model(&self) -> Result<Model, Invalid> {
        let whole = |field: &str, count: f64| {
            Invalid::unless((1.0..=1e15).contains(&count) && count.fract() == 0.0, field, || {
                format!("must be a whole number from 1, and is {count}")
            })
        };
        whole("nodes", self.nodes)?;
        Invalid::unless_positive("size", self.size)?;
        self.cluster.map_or(Ok(()), |cluster| whole("cluster", cluster))?;
        let mut sharing: Vec<f64> = Vec::new();
        for (tier, number) in self.tiers.iter().zip(1..) {
            let field = |name| format!("tier {number}: {name}");
            let shared_by = tier.shared_by.unwrap_or(self.nodes);
            whole(&field("shared_by"), shared_by)?;
            Invalid::unless_positive(&field("write"), tier.write)?;
            Invalid::unless_positive(&field("read"), tier.read)?;
            sharing.push((sharing.last().unwrap_or(&1.0) * shared_by).min(self.nodes));
        }
        let level = |(scheme, number): (&Scheme, usize)| {
            let field = |name| format!("level {number}: {name}");
            let exists = scheme.tier < self.tiers.len();
            Invalid::unless(exists, &field("tier"), || "is not one of the tiers".into())?;
            let (tier, writers) = (&self.tiers[scheme.tier], sharing[scheme.tier]);
            let mut latency = self.size * writers / tier.write;
            if let Some(speed) = scheme.encoding {
                Invalid::unless_positive(&field("encoding"), speed)?;
                latency += self.size / speed;
            }
            Invalid::unless_amount(&field("overhead"), scheme.overhead.unwrap_or(0.0))?;
            let readers = self.cluster.map_or(writers, |cluster| cluster.min(writers));
            Ok(Level {
                rate: scheme.node_rate * self.nodes,
                cost: scheme.overhead.unwrap_or(latency),
                restart: self.size * readers / tier.read,
                latency: scheme.overhead.and(Some(latency)),
            })
        };
        Model::new(self.schemes.iter().zip(1..).map(level).collect::<Result<_, _>>()?)
    }
}
