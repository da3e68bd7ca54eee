//! The second stage: gives each end its message or collective.
//!
//! It takes two exchanges. In the first, the ends of a message between two analysts go each to the other, and both
//! match them; and a collective's members go to its *host*. In the second, the host tells each whom it waited for.

mod assembly;
mod host;
mod locks;
mod message;
mod messages;
mod plan;

use std::cell::RefCell;
use std::rc::Rc;

use laggard_analysts::{Analyst, Blocks, Broken};
use laggard_matching::{Channel, Membership, Side};
use laggard_record::{OneSided, Operation, WORLD};
use locks::{Access, Target};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::window::{Stay, Visit, Visits};
use crate::{End, Unmatched, Window, add, since};
use host::{Host, Step};
pub(crate) use message::{Message, Party};
pub(crate) use messages::ForeignEnd;
use messages::{Act, Matcher};
use plan::Needs;
pub(crate) use plan::{Apart, Meeting, Orders, Plan, Request, Seat, Word};

/// Requests of one rank that may be outstanding. More are from a program that never completes them.
const MAX_REQUESTS: usize = 1 << 17;
/// The messages, and the members of collectives, that may be under way in the whole job: the least,
/// and what each rank adds to it. Past this they only keep their places.
const MAX_UNDER_WAY: u64 = 1 << 18;
const UNDER_WAY_PER_RANK: u64 = 256;

/// What a call does to a message or a collective.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Begins,
    Completes,
    /// Both at once.
    Blocks,
    /// It waits for the message to be sent, and leaves it to a receive.
    Probes,
}

/// Something that a call begins or completes, from the caller's side.
#[derive(Clone)]
pub(crate) enum Subject {
    Message(Rc<RefCell<Message>>, Side),
    /// `None` if its host has let go of it, or if it is a lock that nobody held up.
    Collective(Option<Seat>),
}

/// A place in this window's letter to an analyst.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub analyst: u32,
    pub index: u32,
}

impl Address {
    /// Adds to a list of that letter.
    #[inline]
    fn post<T>(analyst: usize, list: &mut Vec<T>, item: T) -> Self {
        list.push(item);
        Self { analyst: analyst as u32, index: list.len() as u32 - 1 }
    }
}

pub(crate) struct Link {
    /// The call, by its place in the rank's part of the window.
    pub visit: u32,
    pub role: Role,
    pub subject: Subject,
    /// Where a message's other analyst has this end, or a collective's host this member.
    pub address: Option<Address>,
}

/// One rank's part of a window, joined.
#[derive(Default)]
pub(crate) struct Links {
    /// In order of visit.
    pub links: Vec<Link>,
    pub polled: Polled,
    /// Whether it has slow polls or collectives, which must wait for the second exchange.
    is_open: bool,
}

/// The visits whose slow polls were a wait, in order.
#[derive(Default)]
pub(crate) struct Polled(Vec<u32>);

impl Polled {
    #[inline]
    pub fn has(&self, visit: usize) -> bool {
        !self.0.is_empty() && self.0.binary_search(&(visit as u32)).is_ok()
    }
}

impl Links {
    /// Takes the hosts' answers. Slow polls were a wait if they spent longer before the last partner came than after.
    fn finish(&mut self, visits: &[Visit], replies: &[Reply]) {
        for links in self.links.chunk_by_mut(|a, b| a.visit == b.visit) {
            let (at, mut last) = (links[0].visit, None);
            let visit = &visits[at as usize];
            for Link { role, subject, address, .. } in links {
                let came = match (subject, *address) {
                    (Subject::Message(message, side), _) if visit.if_polled.is_some() => {
                        message.borrow().party(side.other()).entry.filter(|it| *it <= visit.enter)
                    }
                    (Subject::Collective(seat), Some(Address { analyst, index })) => {
                        let answer = replies[analyst as usize].orders.answers[index as usize];
                        *seat = answer.seat;
                        answer.last_entry
                    }
                    _ => None,
                };
                last = last.max(came.filter(|_| *role != Role::Begins));
            }
            if let Some((polls, came)) = visit.if_polled.as_ref().zip(last)
                && since(polls.arrival, came) > since(came, visit.enter)
            {
                self.polled.0.push(at);
            }
        }
    }
}

/// A window, joined.
pub(crate) struct Joined {
    /// In order of rank.
    pub ranks: Vec<Links>,
    /// By analyst and [`Address::index`].
    pub foreign: Vec<Vec<Option<ForeignEnd>>>,
    /// By host.
    pub orders: Vec<Orders>,
}

/// That of the first exchange.
#[derive(Default, Serialize, Deserialize)]
struct Letter {
    acts: Vec<Act>,
    steps: Vec<Step>,
    news: Vec<News>,
}

/// What all analysts must know of a rank.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum News {
    FirstPolled(u32, i64),
    Ended(u32),
}

/// That of the second. The rest of it is about its sender's part of the job.
#[derive(Serialize, Deserialize)]
struct Reply {
    orders: Orders,
    messages_under_way: u64,
    members_under_way: u64,
    runs_backwards: bool,
}

/// What a request stands for.
enum Begun {
    Message(Rc<RefCell<Message>>),
    Collective { host: usize },
}

#[derive(Default)]
struct Rank {
    requests: FxHashMap<(u32, Side), Begun>,
    /// Its collectives on `MPI_COMM_WORLD`, which the analysts host in turn.
    world_collectives: u64,
}

pub(crate) struct Join {
    blocks: Blocks,
    ranks: Vec<Rank>,
    matcher: Matcher,
    host: Host,
    letters: Vec<Letter>,
    /// For every rank of the job: when it first polled, and whether it will have no more calls.
    pub first_polls: Vec<i64>,
    has_ended: Vec<bool>,
    ended: usize,
    /// The end of the last window.
    last_until: i64,
    pub runs_backwards: bool,
    unmatched: Unmatched,
}

impl Join {
    pub fn new(analyst: &Analyst, blocks: Blocks) -> Self {
        Self {
            blocks,
            ranks: blocks.own().map(|_| Rank::default()).collect(),
            matcher: Matcher::new(blocks),
            host: Host::new(analyst, blocks),
            letters: Vec::new(),
            first_polls: vec![i64::MAX; blocks.ranks() as usize],
            has_ended: vec![false; blocks.ranks() as usize],
            ended: 0,
            last_until: i64::MIN,
            runs_backwards: false,
            unmatched: Unmatched::default(),
        }
    }

    pub fn link(&mut self, analyst: &Analyst, window: &Window) -> Result<Joined, Broken> {
        self.letters = analyst.letters();
        let mut news = Vec::new();
        let ranks = self.blocks.own().zip(&window.ranks);
        let mut ranks: Vec<Links> =
            ranks.map(|(rank, own)| self.link_rank(rank, own, &mut news)).collect();
        self.letters.iter_mut().for_each(|letter| letter.news.clone_from(&news));

        let (mut foreign, mut steps) = (Vec::new(), Vec::new());
        for letter in analyst.exchange(std::mem::take(&mut self.letters))? {
            letter.news.into_iter().for_each(|news| self.hear(news));
            foreign.push(letter.acts.into_iter().map(|act| self.matcher.repeat(act)).collect());
            steps.push(letter.steps);
        }
        let replies = self.reply(steps, window);
        let replies = analyst.exchange(replies)?;
        for (links, own) in ranks.iter_mut().zip(&window.ranks).filter(|(links, _)| links.is_open) {
            links.finish(&own.visits, &replies);
        }
        self.add_witnesses(&mut ranks, &replies);
        self.runs_backwards |= replies.iter().any(|reply| reply.runs_backwards);
        self.keep_to_limits(&replies);
        self.last_until = window.until;
        Ok(Joined { ranks, foreign, orders: replies.into_iter().map(|it| it.orders).collect() })
    }

    fn add_witnesses(&self, ranks: &mut [Links], replies: &[Reply]) {
        let mut witnesses: Vec<_> =
            replies.iter().flat_map(|reply| &reply.orders.witnesses).collect();
        witnesses.sort_by_key(|it| it.rank);
        for own in witnesses.chunk_by(|a, b| a.rank == b.rank) {
            let links = &mut ranks[self.blocks.place(own[0].rank)].links;
            links.extend(own.iter().map(|it| Link {
                visit: it.visit,
                role: Role::Begins,
                subject: Subject::Collective(Some(it.seat)),
                address: None,
            }));
            links.sort_by_key(|link| link.visit);
        }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::FirstPolled(rank, time) => self.first_polls[rank as usize] = time,
            News::Ended(rank) => {
                (self.has_ended[rank as usize], self.ended) = (true, self.ended + 1)
            }
        }
    }

    /// Lets go of what will never be whole, and answers the members of the collectives that it hosts.
    fn reply(&mut self, steps: Vec<Vec<Step>>, window: &Window) -> Vec<Reply> {
        let is_gone = |rank: u32| self.has_ended.get(rank as usize).is_none_or(|it| *it);
        if self.ended > 0 {
            self.matcher.abandon(is_gone);
        }
        let orders = self.host.take(steps, window, is_gone, self.has_ended.len() - self.ended);
        let reply = |orders| Reply {
            orders,
            messages_under_way: self.matcher.under_way,
            members_under_way: self.host.under_way,
            runs_backwards: self.matcher.runs_backwards || self.host.runs_backwards,
        };
        orders.into_iter().map(reply).collect()
    }

    fn keep_to_limits(&mut self, replies: &[Reply]) {
        let most = MAX_UNDER_WAY.max(UNDER_WAY_PER_RANK * u64::from(self.blocks.ranks()));
        if replies.iter().map(|it| it.messages_under_way).sum::<u64>() > most {
            add(&mut self.unmatched.excess, self.matcher.forget_after(self.last_until));
        }
        if replies.iter().map(|it| it.members_under_way).sum::<u64>() > most {
            self.host.forget();
        }
    }

    fn link_rank(&mut self, rank: u32, own: &Visits, news: &mut Vec<News>) -> Links {
        let mut links = Links { links: Vec::with_capacity(own.ends.len()), ..Links::default() };
        for (at, visit) in (0..).zip(&own.visits) {
            let ends = own.ends(visit);
            if visit.lost > 0 {
                ends.iter().for_each(|end| self.lose(rank, end, visit.lost));
            } else if visit.approach.is_some() {
                for end in ends {
                    let linked = self
                        .link_access(rank, at, end, visit.stay())
                        .or_else(|| self.link_end(rank, end, ends, visit.stay()));
                    let Some((role, subject, address)) = linked else { continue };
                    links.is_open |=
                        visit.if_polled.is_some() || matches!(subject, Subject::Collective(_));
                    links.links.push(Link { visit: at, role, subject, address });
                }
            } else if self.first_polls[rank as usize] == i64::MAX {
                self.first_polls[rank as usize] = visit.enter;
                news.push(News::FirstPolled(rank, visit.enter));
            }
        }
        news.extend((own.are_last && !self.has_ended[rank as usize]).then_some(News::Ended(rank)));
        links
    }

    /// For an end that locks, flushes or unlocks a window.
    #[inline]
    fn link_access(
        &mut self,
        rank: u32,
        visit: u32,
        end: &End,
        stay: Stay,
    ) -> Option<(Role, Subject, Option<Address>)> {
        let is_access =
            end.operation == Operation::Probe && end.detail >= OneSided::SharedLock as u32;
        let target = Target { window: end.communicator, rank: end.peer.filter(|_| is_access)? };
        let (host, access) = (
            self.blocks.analyst_of(target.rank),
            Access { rank, visit, target, tag: end.detail, stay },
        );
        let address = Address::post(host, &mut self.letters[host].steps, Step::Access(access));
        Some((Role::Probes, Subject::Collective(None), Some(address)))
    }

    /// `all` are the ends of its call.
    #[inline]
    fn link_end(
        &mut self,
        rank: u32,
        end: &End,
        all: &[End],
        stay: Stay,
    ) -> Option<(Role, Subject, Option<Address>)> {
        let side = match end.operation {
            Operation::Post | Operation::Receive | Operation::Probe => Side::Receive,
            _ => Side::Send,
        };
        let completes = matches!(end.operation, Operation::Done | Operation::Receive);
        if let Some(request) = end.request.filter(|_| completes)
            && let Some(begun) =
                self.ranks[self.blocks.place(rank)].requests.remove(&(request, side))
        {
            let (subject, address) = self.complete(rank, (request, side), begun, stay);
            return Some((Role::Completes, subject, address));
        }
        let has =
            |operation| all.iter().any(|end| end.operation == operation && end.peer.is_some());
        // Such as `MPI_Mprobe`, which claims its message.
        let is_matching_probe = || all.len() > 1 && has(Operation::Probe) && has(Operation::Post);
        let request = end.request.filter(|_| !completes);
        let role = match end.operation {
            Operation::Probe if is_matching_probe() => return None,
            Operation::Probe => Role::Probes,
            Operation::Post if end.peer.is_none() => return None,
            Operation::Post if is_matching_probe() => Role::Blocks,
            _ if request.is_some() => Role::Begins,
            _ => Role::Blocks,
        };
        let (subject, address) = match end.operation {
            Operation::Send | Operation::Post | Operation::Receive | Operation::Probe => {
                self.begin_message(end.envelope().channel(rank, side), side, role, request, stay)
            }
            // Ranks leave the job together, or nearly.
            operation if operation.is_collective() || operation == Operation::Finalize => (
                Subject::Collective(None),
                Some(self.begin_collective(rank, end, all.len() == 1, stay)),
            ),
            _ => return None,
        };
        Some((role, subject, address))
    }

    /// Tells the analyst of a message's other end, unless that is this one.
    #[inline]
    fn tell(&mut self, partner: u32, act: impl FnOnce() -> Act) -> Option<Address> {
        let analyst = self.blocks.other_analyst_of(partner)?;
        Some(Address::post(analyst, &mut self.letters[analyst].acts, act()))
    }

    #[inline]
    fn begin_message(
        &mut self,
        channel: Channel,
        side: Side,
        role: Role,
        request: Option<u32>,
        stay: Stay,
    ) -> (Subject, Option<Address>) {
        let request = request.filter(|_| role != Role::Probes);
        let message = self.matcher.begin(channel, side, role, request.is_some(), stay);
        if let Some(request) = request {
            self.keep(channel.rank(side), (request, side), Begun::Message(message.clone()));
        }
        let address = self.tell(channel.rank(side.other()), || Act::Begin {
            channel,
            side,
            role,
            request,
            stay,
        });
        (Subject::Message(message, side), address)
    }

    fn begin_collective(&mut self, rank: u32, end: &End, is_sole: bool, stay: Stay) -> Address {
        let host = self.hosts(rank, end, 1).next().map_or(0, |(host, _)| host);
        if let Some(request) = end.request {
            self.keep(rank, (request, Side::Send), Begun::Collective { host });
        }
        let (member, needs) = (membership(rank, end), Needs::of(rank, end, is_sole));
        Address::post(
            host,
            &mut self.letters[host].steps,
            Step::Enter { member, needs, request: end.request, stay },
        )
    }

    #[inline]
    fn complete(
        &mut self,
        rank: u32,
        (request, side): (u32, Side),
        begun: Begun,
        stay: Stay,
    ) -> (Subject, Option<Address>) {
        match begun {
            Begun::Message(message) => {
                self.matcher.complete(&message, side, stay);
                let partner = message.borrow().party(side.other()).rank;
                (
                    Subject::Message(message, side),
                    self.tell(partner, || Act::Complete { rank, request, side, stay }),
                )
            }
            Begun::Collective { host } => {
                let step = Step::Complete { rank, request, stay };
                (
                    Subject::Collective(None),
                    Some(Address::post(host, &mut self.letters[host].steps, step)),
                )
            }
        }
    }

    fn keep(&mut self, rank: u32, key: (u32, Side), begun: Begun) {
        let requests = &mut self.ranks[self.blocks.place(rank)].requests;
        if requests.len() == MAX_REQUESTS {
            add(&mut self.unmatched.excess, requests.drain().count() as u64);
            self.letters.iter_mut().for_each(|letter| letter.acts.push(Act::DropRequests { rank }));
        }
        requests.insert(key, begun);
    }

    /// The hosts of a rank's next so many collectives, each with how many of those it has. The first is that of the next.
    fn hosts(
        &mut self,
        rank: u32,
        end: &End,
        count: u64,
    ) -> impl Iterator<Item = (usize, u64)> + use<> {
        let analysts = self.letters.len() as u64;
        let (first, hosts) = match end.communicator {
            WORLD => {
                let before = &mut self.ranks[self.blocks.place(rank)].world_collectives;
                (std::mem::replace(before, (*before + count % analysts) % analysts), analysts)
            }
            other => (other % analysts, 1),
        };
        (0..hosts.min(count))
            .map(move |at| (((first + at) % analysts) as usize, (count - at).div_ceil(hosts)))
    }

    fn lose(&mut self, rank: u32, end: &End, count: u64) {
        let side = match end.operation {
            Operation::Send => Side::Send,
            Operation::Receive => Side::Receive,
            operation if operation.is_collective() => {
                for (host, count) in self.hosts(rank, end, count) {
                    self.letters[host]
                        .steps
                        .push(Step::Skip { member: membership(rank, end), count });
                }
                return add(&mut self.unmatched.lost, count);
            }
            _ => return,
        };
        add(&mut self.unmatched.lost, count);
        let (channel, requests) =
            (end.envelope().channel(rank, side), &mut self.ranks[self.blocks.place(rank)].requests);
        let posted = end
            .request
            .filter(|&it| side == Side::Receive && requests.remove(&(it, side)).is_some());
        self.matcher.lose(channel, side, count, posted.is_some());
        self.tell(channel.rank(side.other()), || Act::Lose { channel, side, count, posted });
    }

    /// Counts of the messages that were sent to its ranks, and have not been received.
    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, u64)> {
        self.matcher.unreceived()
    }

    /// Its part of the messages that have both ends, and of the collectives that have all members.
    pub fn whole(&self) -> (u64, u64) {
        (self.matcher.whole, self.host.whole)
    }

    /// Its part of what has not, with what is merely under way.
    pub fn unmatched(&self) -> Unmatched {
        let collectives = self.host.unmatched();
        self.matcher.unmatched().and(Unmatched { collectives, ..self.unmatched.clone() })
    }
}

fn membership(rank: u32, end: &End) -> Membership {
    Membership { rank, communicator: end.communicator, size: end.detail }
}
