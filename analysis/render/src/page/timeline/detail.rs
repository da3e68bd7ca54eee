//! The events that are kept one by one: all of them if they fit, and otherwise those nearest to a
//! few centres. Windows narrow as the events come, so no estimate of their density is needed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Batch, Event};

/// Lanes are left out before a window gets fewer steps than this on each side of its centre.
const LEAST_RADIUS: u64 = 16;
/// The lanes on each side of a centre's that are never left out.
const NEIGHBOURS: u32 = 4;
/// Those, and the ones that they wait for in turn, are at most so many.
const MOST_NEAR: usize = 48;
/// The messages that take the room of one event.
const MESSAGES_PER_EVENT: usize = 3;

pub struct Detail {
    pub events: Vec<Event>,
    pub messages: Vec<(u64, u64)>,
    /// Each one's step, lane and time.
    centres: Vec<(u64, u32, i64)>,
    /// The lanes near those.
    near: FxHashSet<u32>,
    radius: u64,
    /// The same, in time. It is limited only if a few steps do not fit, as with independent tasks.
    reach_ns: u64,
    /// One lane in so many is kept.
    stride: u32,
    lanes: u32,
    room: usize,
    pub is_whole: bool,
}

pub type Partners = FxHashMap<u32, Vec<u32>>;

fn near(centre: u32, partners: &Partners) -> Vec<u32> {
    let mut lanes: Vec<u32> = (centre.saturating_sub(NEIGHBOURS)..=centre + NEIGHBOURS).collect();
    let mut followed = 0;
    while let Some(lane) = lanes.get(followed).filter(|_| lanes.len() < MOST_NEAR) {
        let new = partners.get(lane).into_iter().flatten().filter(|it| !lanes.contains(it));
        lanes.extend(new.copied().collect::<Vec<_>>());
        followed += 1;
    }
    lanes
}

impl Detail {
    /// With no centres, it keeps everything or nothing. `partners` has, by lane, those that it waits for.
    pub fn new(
        centres: Vec<(u64, u32, i64)>,
        partners: &Partners,
        last_step: u64,
        lanes: usize,
        room: usize,
    ) -> Self {
        let (events, messages) = Default::default();
        let near = centres.iter().flat_map(|centre| near(centre.1, partners)).collect();
        Self {
            events,
            messages,
            near,
            centres,
            radius: last_step,
            reach_ns: u64::MAX,
            stride: 1,
            lanes: lanes as u32,
            room,
            is_whole: true,
        }
    }

    fn has_step(&self, step: u64) -> bool {
        self.is_whole || self.centres.iter().any(|centre| centre.0.abs_diff(step) <= self.radius)
    }

    /// No later one will be kept.
    pub fn last_step(&self) -> u64 {
        let last = self.centres.iter().map(|centre| centre.0.saturating_add(self.radius)).max();
        if self.is_whole { u64::MAX } else { last.unwrap_or(0) }
    }

    pub fn has_lane(&self, lane: u32) -> bool {
        lane.is_multiple_of(self.stride) || self.near.contains(&lane)
    }

    pub fn is_crowded(&self) -> bool {
        self.reach_ns < u64::MAX
    }

    fn distance_ns(&self, event: &Event) -> u64 {
        self.centres.iter().map(|centre| centre.2.abs_diff(event.start)).min().unwrap_or(0)
    }

    fn size(&self) -> usize {
        self.events.len() + self.messages.len() / MESSAGES_PER_EVENT
    }

    pub fn add(&mut self, batch: &Batch) {
        if batch.events.iter().any(|event| self.has_step(event.step)) {
            let (events, messages) = self.wanted(&batch.events, &batch.messages);
            self.events.extend(events);
            self.messages.extend(messages);
        }
        if self.size() > self.room {
            self.narrow();
        }
    }

    /// Those in a window and on a kept lane, and whomever they waited for, on any lane.
    fn wanted(&self, events: &[Event], messages: &[(u64, u64)]) -> (Vec<Event>, Vec<(u64, u64)>) {
        if self.is_whole {
            return (events.to_vec(), messages.to_vec());
        }
        let inside = || {
            events.iter().filter(|it| {
                self.has_step(it.step)
                    && self.has_lane(it.lane)
                    && self.distance_ns(it) <= self.reach_ns
            })
        };
        let named = |it: &Event| [Some(it.id), it.awaited.map(|(id, _)| id), it.latest, it.usual];
        let ids: FxHashSet<u64> = inside().flat_map(named).flatten().collect();
        let messages = messages.iter().filter(|(_, to)| ids.contains(to));
        (
            events.iter().filter(|it| ids.contains(&it.id)).copied().collect(),
            messages.copied().collect(),
        )
    }

    fn narrow(&mut self) {
        self.is_whole = false;
        while self.size() > self.room / 8 * 7 {
            if self.radius > LEAST_RADIUS {
                self.radius = (self.radius - self.radius / 6).max(LEAST_RADIUS);
            } else if self.stride < self.lanes {
                self.stride *= 2;
            } else if self.reach_ns > 0 {
                let farthest = self.events.iter().map(|it| self.distance_ns(it)).max().unwrap_or(0);
                self.reach_ns = farthest.min(self.reach_ns) / 4 * 3;
            } else if self.radius > 0 {
                self.radius /= 2;
            } else {
                self.events.truncate(self.room / 2);
                self.messages.truncate(self.room / 2);
            }
            (self.events, self.messages) = self.wanted(&self.events, &self.messages);
        }
    }

    /// The first and last step of each window, in order.
    pub fn windows(&self, last_step: u64) -> Vec<(u64, u64)> {
        if self.is_whole {
            return vec![(0, last_step)];
        }
        let mut steps: Vec<u64> = self.centres.iter().map(|centre| centre.0).collect();
        steps.sort_unstable();
        let window = |near: &[u64]| {
            (
                near[0].saturating_sub(self.radius),
                near[near.len() - 1].saturating_add(self.radius).min(last_step),
            )
        };
        steps.chunk_by(|a, b| (b - a) / 2 <= self.radius).map(window).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Collectives in which every lane waits for the last.
    fn kept(lanes: u32, steps: u64, (step, lane): (u64, u32)) -> Detail {
        let mut detail = Detail::new(
            vec![(step, lane, 0)],
            &Partners::default(),
            2 * steps,
            lanes as usize,
            2000,
        );
        for step in 0..steps {
            let id = |lane| step * u64::from(lanes) + u64::from(lane);
            let awaited = Some((id(lanes - 1), 1));
            let event =
                |lane| Event { id: id(lane), lane, step: 2 * step, awaited, ..Event::default() };
            detail.add(&Batch { events: (0..lanes).map(event).collect(), messages: Vec::new() });
            assert!(detail.size() <= 2000);
        }
        detail
    }

    #[test]
    fn a_window_has_every_event_and_most_of_the_room() {
        let detail = kept(4, 100_000, (150_000, 1));
        let [(first, last)] = detail.windows(200_000)[..] else { panic!("not one window") };
        let inside = (first..=last).filter(|step| step % 2 == 0).count();
        assert!(first + last == 300_000 && detail.events.len() == 4 * inside && inside > 350);
    }

    #[test]
    fn many_lanes_are_thinned_but_not_the_centre_or_whom_it_awaited() {
        let detail = kept(1000, 100, (100, 333));
        let steps = |lane| detail.events.iter().filter(|it| it.lane == lane).count();
        assert_eq!([333, 334, 999, 501].map(steps), [17, 17, 17, 0]);
    }

    #[test]
    fn a_crowded_step_keeps_what_is_nearest_in_time() {
        let mut detail = Detail::new(vec![(1, 0, 90_000)], &Partners::default(), 1, 1, 2000);
        for id in 0..100_000 {
            let events = vec![Event { id, step: 1, start: id as i64, ..Event::default() }];
            detail.add(&Batch { events, messages: Vec::new() });
        }
        assert!(detail.is_crowded() && detail.events.iter().any(|it| it.id == 90_000));
        assert!((1000..=2000).contains(&detail.events.len()), "{}", detail.events.len());
    }
}
