//! The list of events that a user names.

use laggard_counters::Event;

use super::nearest;

const MOST_EVENTS: usize = 16;

/// The events in a list such as `cycles,instructions`, and the first mistake in it.
pub fn parse_events(list: &str) -> (Vec<Event>, Option<String>) {
    let (mut events, mut mistake) = (Vec::new(), None);
    for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        match Event::parse(name) {
            Some(event) if events.contains(&event) => {}
            Some(event) if events.len() < MOST_EVENTS => events.push(event),
            Some(_) => {
                mistake.get_or_insert(format!("at most {MOST_EVENTS} events can be counted"));
            }
            None => {
                let names = laggard_counters::names();
                let nearest = nearest(name, names.iter().map(String::as_str));
                mistake.get_or_insert(format!("{name:?} is not an event; did you mean {nearest}?"));
            }
        }
    }
    (events, mistake)
}

/// A sentence for each reason why events were refused, given each one's place and reason.
pub fn refusals(events: &[Event], refused: &[(usize, String)]) -> Vec<String> {
    let mut reasons: Vec<&String> = refused.iter().map(|(_, why)| why).collect();
    reasons.sort();
    reasons.dedup();
    let sentence = |reason: &String| {
        let places = refused.iter().filter(|(_, why)| why == reason);
        let names: Vec<&str> = places.map(|(at, _)| &*events[*at].name).collect();
        format!("cannot count {}: {reason}", names.join(", "))
    };
    reasons.into_iter().map(sentence).collect()
}
