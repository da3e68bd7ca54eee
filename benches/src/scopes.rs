//! `scopes LIBFLOOR`: empty regions from Rust beside the floor, printed as by `languages/turns.hpp`.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result};
use tracing_subscriber::prelude::*;

const TURNS: usize = 101;
const PAIRS: u32 = 50_000;

#[inline(never)]
fn nanoseconds(pair: impl Fn()) -> f64 {
    let before = Instant::now();
    (0..PAIRS).for_each(|_| pair());
    before.elapsed().as_nanos() as f64 / f64::from(PAIRS)
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("usage: scopes LIBFLOOR")?;
    // SAFETY: that is `c/floor.c`, which has no constructor.
    let library = unsafe { libloading::Library::new(path) }?;
    // SAFETY: this is its type there.
    let floor = *unsafe { library.get::<extern "C" fn(u64)>(b"floor_event") }?;
    let subscriber = tracing_subscriber::registry().with(laggard::Layer::new());
    tracing::subscriber::set_global_default(subscriber)?;
    let span = tracing::info_span!("empty");

    let turn = |_| {
        [
            nanoseconds(|| {
                floor(0);
                floor(1);
            }),
            nanoseconds(|| {
                laggard::scope!("empty");
                black_box(());
            }),
            nanoseconds(|| drop(span.enter())),
        ]
    };
    let mut turns: Vec<[f64; 3]> = (0..TURNS).map(turn).collect();
    for (at, name) in ["floor", "Rust", "Rust, entering a tracing span"].into_iter().enumerate() {
        turns.sort_by(|a, b| a[at].total_cmp(&b[at]));
        println!("{name} {}", turns[TURNS / 2][at]);
    }
    Ok(())
}
