//! Carries word from the rank that enters a call to those that wait for it, whichever analyst has them.

use std::rc::Rc;

use laggard_analysts::{Analyst, Blocks, Broken};
use laggard_matching::Side;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::leaving::Verdict;
use super::schedule::Schedule;
use super::timeline::{Snapshot, Timeline};
use super::{Inside, Rank};
use crate::join::{
    Address, ForeignEnd, Link, Message, Orders, Plan, Request, Role, Seat, Subject, Word,
};

/// One analyst's members of each collective, by its id.
pub(super) type Gatherings = FxHashMap<u64, Gathering>;

#[derive(Default)]
pub(super) struct Gathering {
    /// By [`Seat::index`].
    members: SmallVec<[Member; 2]>,
    /// How many of them have entered, and the latest of their ideal times.
    entered: usize,
    ideal_ns: u64,
    /// The analysts that are to hear that, once all have.
    ideal_wanted: SmallVec<[u32; 2]>,
    /// Whether nothing will be asked of it after this window.
    is_done: bool,
    pub verdict: Option<Rc<Verdict>>,
}

#[derive(Default)]
struct Member {
    begun: Option<Rc<Snapshot>>,
    completing: Option<Rc<Snapshot>>,
    usual: Option<Rc<Snapshot>>,
    /// What is asked of it and not yet known, and by which analyst.
    wanted: SmallVec<[(Word, u32); 1]>,
    plan: Option<Plan>,
}

impl Member {
    /// A member is first asked for as the usual one before it has left, so `timeline` is still as it entered.
    fn word<'a>(
        &mut self,
        word: Word,
        timeline: impl FnOnce(&Snapshot) -> &'a Timeline,
    ) -> Option<Rc<Snapshot>> {
        match word {
            Word::Completing(_) => self.completing.clone(),
            Word::Usual(_) => {
                let begun = self.begun.as_ref()?;
                Some(self.usual.get_or_insert_with(|| timeline(begun).as_usual(begun)).clone())
            }
            _ => self.begun.clone(),
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Note {
    /// About the end at a place in the sender's letter.
    Message {
        index: u32,
        ideal_ns: u64,
        snapshot: Option<Rc<Snapshot>>,
    },
    Member {
        collective: u64,
        word: Word,
        snapshot: Rc<Snapshot>,
    },
    Ideal {
        collective: u64,
        ideal_ns: u64,
    },
}

/// With what all must know of its sender.
#[derive(Serialize, Deserialize)]
struct Letter {
    notes: Vec<Note>,
    has_sent_any: bool,
    /// The first exit at which one of its ranks is held up.
    first_held: Option<i64>,
}

/// What has come of one word about a collective.
#[derive(Default)]
struct Heard {
    snapshot: Option<Rc<Snapshot>>,
    /// For the ideal time: from how many analysts, and the latest.
    analysts: u32,
    ideal_ns: u64,
    /// The ranks that are held up for it.
    listeners: SmallVec<[u32; 4]>,
}

/// A timeline, as it enters a call.
pub(super) struct Entering<'a> {
    pub timeline: &'a mut Timeline,
    pub time: i64,
    pub arrival: i64,
    pub has_polled: bool,
    pub snapshot: Option<Rc<Snapshot>>,
}

impl Entering<'_> {
    fn snapshot(&mut self) -> Rc<Snapshot> {
        self.snapshot
            .get_or_insert_with(|| self.timeline.snapshot(self.arrival, self.has_polled))
            .clone()
    }
}

/// For one window.
pub(super) struct Post<'a> {
    number: u32,
    blocks: Blocks,
    pub gatherings: &'a mut Gatherings,
    /// By analyst.
    foreign: Vec<Vec<Option<ForeignEnd>>>,
    outbox: Vec<Vec<Note>>,
    first_polls: &'a [i64],
    heard: FxHashMap<(u64, Word), Heard>,
    pub schedule: Schedule,
}

impl<'a> Post<'a> {
    pub fn new(
        analyst: &Analyst,
        blocks: Blocks,
        gatherings: &'a mut Gatherings,
        foreign: Vec<Vec<Option<ForeignEnd>>>,
        first_polls: &'a [i64],
    ) -> Self {
        let (number, outbox, heard) =
            (analyst.number() as u32, analyst.letters(), FxHashMap::default());
        Self {
            number,
            blocks,
            gatherings,
            foreign,
            outbox,
            first_polls,
            heard,
            schedule: Schedule::new(blocks),
        }
    }

    /// Returns the collectives to let go of after the window.
    pub fn take_orders(&mut self, orders: Vec<Orders>, ranks: &[Rank]) -> Vec<u64> {
        let mut all_done = Vec::new();
        for Orders { answers, witnesses, plans, requests, done } in orders {
            for Seat { collective, index } in answers
                .into_iter()
                .filter_map(|it| it.seat)
                .chain(witnesses.into_iter().map(|it| it.seat))
            {
                let members = &mut self.gatherings.entry(collective).or_default().members;
                members.resize_with(members.len().max(index as usize + 1), Member::default);
            }
            for (Seat { collective, index }, plan) in plans {
                self.gatherings
                    .entry(collective)
                    .and_modify(|it| it.members[index as usize].plan = Some(plan));
            }
            requests.into_iter().for_each(|request| self.take_request(request, ranks));
            for collective in done {
                self.gatherings.entry(collective).and_modify(|it| it.is_done = true);
                all_done.push(collective);
            }
        }
        all_done
    }

    fn take_request(
        &mut self,
        Request { seat: Seat { collective, index }, word, to }: Request,
        ranks: &[Rank],
    ) {
        let Some(gathering) = self.gatherings.get_mut(&collective) else { return };
        if word == Word::Ideal {
            return match gathering.entered == gathering.members.len() {
                true => {
                    let ideal_ns = gathering.ideal_ns;
                    self.send(to, Note::Ideal { collective, ideal_ns })
                }
                false => gathering.ideal_wanted.push(to),
            };
        }
        let timeline = |it: &Snapshot| {
            &ranks[self.blocks.place(it.mark.timeline.rank)].timelines
                [it.mark.timeline.index as usize]
        };
        let member = &mut gathering.members[index as usize];
        match member.word(word, timeline) {
            Some(snapshot) => self.send(to, Note::Member { collective, word, snapshot }),
            None => member.wanted.push((word, to)),
        }
    }

    /// Leaves word of a call's entry for the others that take part in one of its subjects.
    #[inline]
    pub fn enter(&mut self, link: &Link, entering: &mut Entering) {
        match &link.subject {
            _ if link.role == Role::Probes => {}
            Subject::Message(message, side) => {
                let (mut message, ideal_ns) =
                    (message.borrow_mut(), entering.timeline.standing.ideal_ns);
                let may_be_awaited =
                    message.may_wait(side.other(), entering.time, self.first_polls);
                let snapshot = may_be_awaited.then(|| entering.snapshot());
                match link.address {
                    None => leave_word(
                        &mut message,
                        *side,
                        link.role,
                        ideal_ns,
                        snapshot,
                        &mut self.schedule,
                    ),
                    Some(Address { analyst, index })
                        if may_be_awaited
                            || (*side == Side::Send && link.role != Role::Completes) =>
                    {
                        self.outbox[analyst as usize].push(Note::Message {
                            index,
                            ideal_ns,
                            snapshot,
                        });
                    }
                    Some(_) => {}
                }
            }
            Subject::Collective(Some(seat)) => self.enter_collective(*seat, link.role, entering),
            Subject::Collective(None) => {}
        }
    }

    fn enter_collective(
        &mut self,
        Seat { collective, index }: Seat,
        role: Role,
        entering: &mut Entering,
    ) {
        let Some(gathering) = self.gatherings.get_mut(&collective) else { return };
        let member = &mut gathering.members[index as usize];
        // Of thousands of members, only the last and the usual one are asked for.
        let may_be_wanted = !gathering.is_done || !member.wanted.is_empty();
        let snapshot = may_be_wanted.then(|| entering.snapshot());
        entering.timeline.show();
        let mut notes: SmallVec<[(u32, Note); 4]> = SmallVec::new();
        if role == Role::Completes {
            member.completing = snapshot;
        } else {
            member.begun = snapshot;
            gathering.entered += 1;
            gathering.ideal_ns = gathering.ideal_ns.max(entering.timeline.standing.ideal_ns);
        }
        for (word, to) in std::mem::take(&mut member.wanted) {
            match member.word(word, |_| entering.timeline) {
                Some(snapshot) => notes.push((to, Note::Member { collective, word, snapshot })),
                None => member.wanted.push((word, to)),
            }
        }
        if gathering.entered == gathering.members.len() {
            let ideal_ns = gathering.ideal_ns;
            notes.extend(
                gathering
                    .ideal_wanted
                    .drain(..)
                    .map(|to| (to, Note::Ideal { collective, ideal_ns })),
            );
        }
        notes.into_iter().for_each(|(to, note)| self.send(to, note));
    }

    fn send(&mut self, to: u32, note: Note) {
        if to == self.number {
            self.receive(to as usize, note)
        } else {
            self.outbox[to as usize].push(note)
        }
    }

    fn receive(&mut self, from: usize, note: Note) {
        let heard = match note {
            Note::Message { index, ideal_ns, snapshot } => {
                let Some(ForeignEnd { message, side, role }) = &self.foreign[from][index as usize]
                else {
                    return;
                };
                return leave_word(
                    &mut message.borrow_mut(),
                    *side,
                    *role,
                    ideal_ns,
                    snapshot,
                    &mut self.schedule,
                );
            }
            Note::Member { collective, word, snapshot } => {
                let heard = self.heard.entry((collective, word)).or_default();
                heard.snapshot = Some(snapshot);
                heard
            }
            Note::Ideal { collective, ideal_ns } => {
                let heard = self.heard.entry((collective, Word::Ideal)).or_default();
                (heard.analysts, heard.ideal_ns) =
                    (heard.analysts + 1, heard.ideal_ns.max(ideal_ns));
                heard
            }
        };
        heard.listeners.drain(..).rev().for_each(|rank| self.schedule.wake(rank));
    }

    /// Trades notes with the other analysts. Returns whether any rank has more to do.
    pub fn exchange(&mut self, analyst: &Analyst) -> Result<bool, Broken> {
        let (has_sent_any, first_held) =
            (self.outbox.iter().any(|it| !it.is_empty()), self.schedule.first_held());
        let letter = |notes: &mut Vec<Note>| Letter {
            notes: std::mem::take(notes),
            has_sent_any,
            first_held,
        };
        let letters = analyst.exchange(self.outbox.iter_mut().map(letter).collect())?;
        let is_moving = letters.iter().any(|it| it.has_sent_any);
        let first_held = letters.iter().filter_map(|it| it.first_held).min();
        for (from, letter) in letters.into_iter().enumerate() {
            letter.notes.into_iter().for_each(|note| self.receive(from, note));
        }
        // Calls that end at one instant can seem to wait for one another.
        first_held.filter(|_| !is_moving).inspect(|&exit| self.schedule.force(exit));
        Ok(first_held.is_some())
    }

    pub fn plan(&self, seat: Seat) -> Option<Plan> {
        self.gatherings.get(&seat.collective)?.members[seat.index as usize].plan
    }

    pub fn snapshot(&self, seat: Seat, word: Word) -> Option<&Rc<Snapshot>> {
        self.heard.get(&(seat.collective, word))?.snapshot.as_ref()
    }

    /// When all members would have entered if MPI itself took none.
    pub fn ideal_ns(&self, seat: Seat) -> u64 {
        self.heard.get(&(seat.collective, Word::Ideal)).map_or(0, |heard| heard.ideal_ns)
    }

    /// Whether a call has word of all that it may have waited for. If not, its rank is woken when more has come.
    #[inline]
    pub fn has_all_for(&mut self, call: &mut Inside) -> bool {
        while let Some(awaited) = call.awaited.get(call.settled) {
            let is_settled = match &awaited.subject {
                Subject::Message(message, side) => {
                    let mut message = message.borrow_mut();
                    let is_settled = super::partners::is_settled(
                        message.party(side.other()),
                        *side,
                        awaited.is_probe,
                        call,
                    );
                    message.party_mut(*side).is_listening = !is_settled;
                    is_settled
                }
                Subject::Collective(seat) => {
                    seat.is_none_or(|it| self.has_all_of(it, call.mark.timeline.rank))
                }
            };
            if !is_settled {
                return false;
            }
            call.settled += 1;
        }
        true
    }

    fn has_all_of(&mut self, seat: Seat, rank: u32) -> bool {
        let (analysts, words) = match self.plan(seat) {
            Some(Plan::Meeting(it)) => {
                (it.analysts, [Some(Word::Begun(it.last)), Some(Word::Usual(it.usual)), None])
            }
            Some(Plan::Apart(it)) => (it.analysts, [it.needed, it.possible[0], it.possible[1]]),
            None => return true,
        };
        (analysts > 0).then_some(Word::Ideal).into_iter().chain(words.into_iter().flatten()).all(
            |word| {
                let heard = self.heard.entry((seat.collective, word)).or_default();
                let has_come = if word == Word::Ideal {
                    heard.analysts >= analysts
                } else {
                    heard.snapshot.is_some()
                };
                heard.listeners.extend((!has_come).then_some(rank));
                has_come
            },
        )
    }
}

#[inline]
fn leave_word(
    message: &mut Message,
    side: Side,
    role: Role,
    ideal_ns: u64,
    snapshot: Option<Rc<Snapshot>>,
    schedule: &mut Schedule,
) {
    let party = message.party_mut(side);
    match role {
        Role::Completes => party.completing = snapshot,
        _ => (party.ideal_ns, party.begun) = (Some(ideal_ns), snapshot),
    }
    let other = message.party_mut(side.other());
    if std::mem::take(&mut other.is_listening) {
        schedule.wake(other.rank);
    }
}
