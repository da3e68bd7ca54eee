//! The least that a tracer built on `tracing` does: it stores a time and an id in a ring that nothing
//! drains. With the feature `tracy`, this library also carries Tracy's client.

use std::cell::RefCell;
use std::sync::Once;
use std::time::Instant;

use tracing::Subscriber;
use tracing::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
#[cfg(feature = "tracy")]
use tracy_client_sys as _;

const SLOTS: usize = 4096;

thread_local! {
    static EVENTS: RefCell<Vec<(Instant, u64)>> = const { RefCell::new(Vec::new()) };
}

struct Ring;

fn store(span: &Id) {
    EVENTS.with_borrow_mut(|events| {
        if events.len() == SLOTS {
            events.clear();
        }
        events.push((Instant::now(), span.into_u64()));
    });
}

impl<S: Subscriber> Layer<S> for Ring {
    fn on_enter(&self, span: &Id, _: Context<S>) {
        store(span);
    }

    fn on_exit(&self, span: &Id, _: Context<S>) {
        store(span);
    }
}

/// Enters and leaves this many spans.
#[unsafe(no_mangle)]
pub extern "C" fn tracing_pairs(pairs: i64) {
    static START: Once = Once::new();
    START.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Ring))
            .expect("there is no other subscriber");
    });
    (0..pairs).for_each(|_| drop(tracing::info_span!("empty").entered()));
}
