//! Makes each call of the Rust crate, and leaves by `exit` inside a region.
#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread::{sleep, spawn};
use std::time::Duration;

use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

fn work(ms: u64) {
    laggard::scope!("work");
    sleep(Duration::from_millis(ms));
}

fn scopes() {
    work(30);
    spawn(|| work(30)).join().unwrap();
    let _long = laggard::Scope::new(&"x".repeat(200));
    let _nul = laggard::Scope::new("a\0é");
    let _same = laggard::Scope::new("work");
}

fn panics() {
    std::panic::set_hook(Box::new(|_| println!("the program's own hook")));
    let fails = || {
        laggard::scope!("unwound");
        panic!()
    };
    std::panic::catch_unwind(fails).unwrap_err();
}

fn spans() {
    let subscriber = tracing_subscriber::registry().with(laggard::Layer::new().with_attributes());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let span = info_span!("span", level = 3u8, text = "left out", later = tracing::field::Empty);
    span.record("later", 1.5);
    span.in_scope(|| work(0));

    let mut future = pin!(poll_fn(|_| Poll::<()>::Pending).instrument(info_span!("polled")));
    for _ in 0..2 {
        let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        sleep(Duration::from_millis(100));
    }
}

fn long_run() {
    laggard::restart_begin(2);
    laggard::restart_end(2, 7);
    laggard::checkpoint_begin(1);
    laggard::checkpoint_end(1, 5);
    laggard::checkpoint_durable(1);
    laggard::trigger("residual grew");
}

fn main() {
    if std::env::args().len() > 1 {
        return long_run();
    }
    println!("{}", laggard::is_enabled());
    laggard::set_int("int", -3);
    laggard::set_double("double", 0.5);
    laggard::set_string("string", "é");
    scopes();
    laggard::pause();
    work(0);
    laggard::resume();
    panics();
    spans();
    laggard::flush();
    laggard::scope!("last");
    std::process::exit(3);
}
