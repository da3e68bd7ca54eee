//! The first pass that the caller merge needs: which functions enclose several communications.

use rustc_hash::FxHashSet;

use crate::Action;

#[derive(Clone, Copy)]
struct Invocation {
    function: u32,
    /// What it communicates itself; a collective counts as two.
    own: u32,
    enclosed: u32,
}

/// The functions of which some invocation encloses two communication calls, or a collective.
#[derive(Clone, Default)]
pub struct Callers {
    stacks: Vec<Vec<Invocation>>,
    qualifying: FxHashSet<u32>,
}

impl Callers {
    /// Takes a rank's next action.
    pub fn push(&mut self, rank: u32, action: Action) {
        if self.stacks.len() <= rank as usize {
            self.stacks.resize(rank as usize + 1, Vec::new());
        }
        let stack = &mut self.stacks[rank as usize];
        match (action, stack.last_mut()) {
            (Action::Enter(function, _), _) => {
                stack.push(Invocation { function: function.id, own: 0, enclosed: 0 })
            }
            (Action::Send(..) | Action::Receive(..), Some(call)) => call.own = call.own.max(1),
            (Action::Collective { .. }, Some(call)) => call.own = 2,
            (Action::Leave(_), Some(&mut Invocation { own, enclosed, .. })) => {
                stack.pop();
                if let Some(caller) = stack.last_mut() {
                    caller.enclosed = (caller.enclosed + own + enclosed).min(2);
                    if caller.enclosed == 2 {
                        self.qualifying.insert(caller.function);
                    }
                }
            }
            _ => {}
        }
    }

    pub(crate) fn qualifies(&self, function: u32) -> bool {
        self.qualifying.contains(&function)
    }
}
