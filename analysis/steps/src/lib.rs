//! Logical time across ranks: phases, steps and lateness, from sends, receives and collectives.
//!
//! Feed [`Steps`] each rank's [`Action`]s in that rank's order, with any interleaving of ranks. It
//! solves *closed cuts* as they form, so its memory follows the communication that is under way and
//! not the length of the run. `docs/method/steps.md` has the rules.
//!
//! ```
//! use laggard_steps::{Action, Envelope, Function, Options, Steps};
//!
//! let mut steps = Steps::new(2, Options::default());
//! let to = |peer| Envelope { peer, communicator: 0, tag: 0 };
//! let calls = [Action::Send(to(1), None), Action::Receive(to(0), None)];
//! for (rank, call) in (0..).zip(calls) {
//!     for action in [Action::Enter(Function::new(rank, "MPI_..."), 10), call, Action::Leave(20)] {
//!         steps.push(rank, action);
//!     }
//!     steps.finish(rank);
//! }
//! let mut found = Vec::new();
//! steps.solve(|row| found.push((row.rank, row.step)));
//! assert_eq!(found, [(0, 0), (1, 2)]);
//! ```
#![forbid(unsafe_code)]

mod action;
mod callers;

mod cut;
mod engine;
mod lateness;
mod leaps;
mod links;
mod matching;
mod pace;
mod phases;
mod queue;
mod rank;
mod receives;
mod strides;

pub use action::{Action, EventKind, Function, Loss, Row, Solved};
pub use callers::Callers;
pub use engine::{Doubts, Options, Steps};
pub use laggard_matching::Envelope;
