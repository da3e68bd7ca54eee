//! The options that `bursts`, `fold` and `track` share.

use laggard_studies::Decimal;
use laggard_studies::bursts::{Dimension, Keep, Method};
use laggard_units::parse;

#[derive(clap::Args)]
#[command(next_help_heading = "Clustering")]
#[group(id = "method")]
pub struct Arguments {
    /// What to compare bursts by, each as [log:|linear:]NAME[/NAME][*WEIGHT] [default: instructions,ipc;
    /// or the duration and software counters]
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = Dimension::parse)]
    columns: Vec<Dimension>,
    /// The radius of a neighbourhood, in dimensions scaled from 0 to 1 [default: refine]
    #[arg(long, value_name = "E", value_parser = radius)]
    eps: Option<f64>,
    /// The bursts in a neighbourhood that make a cluster [default: a quarter of the threads; 4 if unknown]
    #[arg(long, value_name = "M", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    min_points: Option<u32>,
    /// Leave out the bursts outside a range, as in duration_ms=1.. or ipc=0.1..4
    #[arg(long, value_name = "NAME=RANGE", value_parser = Keep::parse)]
    keep: Vec<Keep>,
    /// Make noise of clusters with less of the time [default: 1%, or 0 with --eps]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_share: Option<f64>,
    /// Cluster about this many bursts, and classify the others [default: 100000, or all with --eps]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(100..))]
    sample: Option<u32>,
    /// The decimal mark of a CSV file whose numbers leave it in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

impl Arguments {
    pub fn method(&self) -> Method {
        let &Self { eps, min_points, min_share, sample, decimal, .. } = self;
        let (columns, keep) = (self.columns.clone(), self.keep.clone());
        Method { columns, eps, min_points, keep, min_share, sample, decimal }
    }
}

fn radius(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (1e-100..=1e100).contains(it)).ok_or("give a positive number")
}

fn share(text: &str) -> Result<f64, String> {
    let share = parse::share(text).map_err(|refusal| refusal.to_string())?;
    if share <= 1.0 { Ok(share) } else { Err("over 100%".into()) }
}
