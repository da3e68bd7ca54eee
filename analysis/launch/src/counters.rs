//! What `run` and `doctor` say about counters before anything is recorded.

use laggard_config::settings::{Settings, parse_events, refusals};
use laggard_counters::{Groups, Sampler, Ticker};

/// Checks the value of `--counters`.
pub fn list(text: &str) -> Result<String, String> {
    parse_events(text).1.map_or(Ok(text.into()), Err)
}

/// Tries what the settings ask for. Having no hardware counters is a gap only if they are wanted.
pub fn examine(settings: &Settings) -> Result<String, String> {
    let refused = |events| refusals(events, &Groups::open(events).1);
    let mut gaps = refused(&settings.counters);
    let sampler = settings.stacks.then(Sampler::open).and_then(Result::err);
    gaps.extend(sampler.map(|why| format!("cannot sample call stacks: {why}")));
    let ticker = settings.samples.then(Ticker::alone).and_then(Result::err);
    gaps.extend(ticker.map(|why| format!("cannot take timed samples: {why}")));
    let usual = parse_events("cycles,page-faults").0;
    match refused(&usual) {
        _ if !gaps.is_empty() => Err(gaps.join(". ")),
        _ if !settings.counters.is_empty() => Ok("every event that is named can be counted".into()),
        others if others.is_empty() => Ok("hardware and software events can be counted".into()),
        others => Ok(format!("none is asked for; {}", others.join(". "))),
    }
}
