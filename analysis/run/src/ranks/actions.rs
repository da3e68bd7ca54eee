//! From a rank's calls to what the solver of steps takes.

use std::sync::Arc;

use laggard_record::{Communication, Context, ContextId, Kind, Operation};
use laggard_steps::{Action, Envelope, Function, Loss};
use rustc_hash::FxHashMap;

/// The names of functions and regions, with ids that are the same for all ranks.
#[derive(Default)]
pub struct Functions {
    /// By id.
    pub names: Vec<Arc<str>>,
    known: FxHashMap<Arc<str>, Function>,
}

impl Functions {
    fn named(&mut self, name: &Arc<str>) -> Function {
        *self.known.entry(name.clone()).or_insert_with(|| {
            self.names.push(name.clone());
            Function::new(self.names.len() as u32 - 1, name)
        })
    }
}

/// One rank's translator. It enters and leaves the regions around the calls as well.
#[derive(Default)]
pub struct Actions {
    /// By context: its parent, and its function if it has a name.
    contexts: Vec<(ContextId, Option<Function>)>,
    /// The contexts around the last call, outermost first.
    open: Vec<ContextId>,
    path: Vec<ContextId>,
    nameless: Function,
}

impl Actions {
    /// Takes in the contexts that are new. A parent must come before its children.
    pub fn define(&mut self, contexts: &[Context], functions: &mut Functions) {
        self.nameless = functions.named(&"".into());
        for context in contexts.iter().skip(self.contexts.len()) {
            let name =
                context.name.as_ref().filter(|_| matches!(context.kind, Kind::Region | Kind::Mpi));
            self.contexts
                .push((context.parent.unwrap_or_default(), name.map(|name| functions.named(name))));
        }
    }

    /// `rows` are from [`Calls::next`](super::Calls::next), and `time` corrects their clock.
    pub fn translate(
        &mut self,
        rows: &[Communication],
        time: impl Fn(u64) -> i64,
        mut push: impl FnMut(Action),
    ) {
        let mut rows = rows.iter().filter(|row| !row.operation.is_part()).peekable();
        let Some(&&call) = rows.peek() else { return };
        if let Some(count) = call.lost {
            return push(Loss::of(action_of(&call), count));
        }
        let (enter, exit) = (time(call.start_ns), time(call.end_ns()));
        let (parent, function) =
            self.contexts.get(call.context.index()).copied().unwrap_or_default();
        self.move_to(parent, &call, enter, &mut push);
        push(Action::Enter(function.unwrap_or(self.nameless), enter));
        rows.filter_map(action_of).for_each(&mut push);
        push(Action::Leave(exit));
    }

    fn move_to(
        &mut self,
        parent: ContextId,
        call: &Communication,
        now: i64,
        push: &mut impl FnMut(Action),
    ) {
        let (contexts, around) = (&self.contexts, call.around.unwrap_or_default());
        let function =
            |context: &ContextId| contexts.get(context.index()).and_then(|(_, function)| *function);
        if around != parent || self.open.last().copied().unwrap_or_default() != parent {
            let above = |context: &ContextId| {
                contexts
                    .get(context.index())
                    .map(|(parent, _)| *parent)
                    .filter(|parent| parent < context)
            };
            self.path.clear();
            self.path.extend(
                std::iter::successors(Some(parent), above)
                    .filter(|&context| context != ContextId::ROOT),
            );
            self.path.reverse();
            let kept = self
                .open
                .iter()
                .zip(&self.path)
                .take_while(|(old, new)| old == new && **old <= around)
                .count();
            self.open[kept..].iter().filter_map(function).for_each(|_| push(Action::Leave(now)));
            self.path[kept..]
                .iter()
                .filter_map(function)
                .for_each(|function| push(Action::Enter(function, now)));
            std::mem::swap(&mut self.open, &mut self.path);
        }
        // Any function that returns between two non-blocking sends keeps them apart.
        if call.follows_region {
            push(Action::Enter(self.nameless, now));
            push(Action::Leave(now));
        }
    }
}

fn action_of(row: &Communication) -> Option<Action> {
    let envelope = || {
        Some(Envelope { peer: row.peer?.0, communicator: row.communicator?, tag: row.tag? as u32 })
    };
    let members = row.communicator.zip(row.size.map(|size| size as u32));
    action(row.operation, envelope(), row.request, members)
}

/// What an operation is to the solver, if anything. `members` are a communicator and its size.
#[inline]
pub fn action(
    operation: Operation,
    envelope: Option<Envelope>,
    request: Option<u64>,
    members: Option<(u64, u32)>,
) -> Option<Action> {
    match operation {
        Operation::Send => Some(Action::Send(envelope?, request)),
        Operation::Receive => Some(Action::Receive(envelope?, request)),
        Operation::Post => request.map(Action::Post),
        Operation::Done => request.map(Action::SendDone),
        Operation::Cancel => request.map(Action::Cancel),
        _ if !operation.is_collective() => None,
        _ => members.map(|(communicator, size)| Action::Collective { communicator, size }),
    }
}
