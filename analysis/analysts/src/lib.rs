//! Several *analysts* share the analysis of a job, each with a block of its ranks.
//!
//! All run the same code, and meet in one operation: each hands a letter to every other. Threads carry the
//! letters within a process, and [MPI](mpi) between processes. Letters arrive in the order of their senders,
//! and so of the job's ranks, which is why an answer need not depend on the number of analysts.
//!
//! ```
//! use laggard_analysts::Analyst;
//!
//! let sums = Analyst::threads(3, |analyst| {
//!     let own: u32 = analyst.blocks(100).own().sum();
//!     analyst.share(own).map(|all| all.into_iter().sum::<u32>()).ok()
//! });
//! assert_eq!(sums, [Some(4950); 3]);
//! ```
#![deny(unsafe_code)]

mod blocks;
#[allow(unsafe_code)]
pub mod mpi;
mod threads;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use blocks::Blocks;

/// Why an exchange did not happen. No later one will.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
    /// Another analyst has given up, and says why itself.
    #[error("another part of the analysis failed")]
    Peer,
    /// The analysts do not run the same code.
    #[error(
        "the parts of the analysis do not understand one another; are they one version of Laggard?"
    )]
    Letter(#[from] postcard::Error),
    /// The letters could not be carried.
    #[error("{0}")]
    Carrier(String),
}

/// Carries letters. Dropping one tells the others that its analyst has given up.
trait Carrier: Send {
    /// Both lists are by analyst.
    fn exchange(&mut self, letters: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Broken>;

    /// Returns whether none before it has given up too.
    fn give_up(&mut self) -> bool {
        true
    }
}

/// One of those who share an analysis. All must make the same exchanges, in the same order.
pub struct Analyst {
    number: usize,
    count: usize,
    carrier: Option<Mutex<Box<dyn Carrier>>>,
}

impl Analyst {
    /// One that does everything itself.
    pub const fn alone() -> Self {
        Self { number: 0, count: 1, carrier: None }
    }

    fn among(count: usize, number: usize, carrier: impl Carrier + 'static) -> Self {
        Self { number, count, carrier: Some(Mutex::new(Box::new(carrier))) }
    }

    /// Its place among them, from 0.
    pub fn number(&self) -> usize {
        self.number
    }

    /// How many they are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether it is the one that [gathers](Self::gather).
    pub fn is_first(&self) -> bool {
        self.number == 0
    }

    /// Whether there is no other.
    pub fn is_alone(&self) -> bool {
        self.count == 1
    }

    /// How they divide so many ranks.
    pub fn blocks(&self, ranks: u32) -> Blocks {
        Blocks::new(ranks, self.number, self.count)
    }

    /// An empty letter for each.
    pub fn letters<T: Default>(&self) -> Vec<T> {
        std::iter::repeat_with(T::default).take(self.count).collect()
    }

    /// Hands each analyst its letter, and returns the one from each. That to itself is only moved.
    pub fn exchange<T: Serialize + DeserializeOwned>(
        &self,
        mut letters: Vec<T>,
    ) -> Result<Vec<T>, Broken> {
        if self.is_alone() {
            return Ok(letters);
        }
        let own = letters.remove(self.number);
        let sealed = letters.into_iter().map(|it| postcard::to_stdvec(&it));
        let mut sealed: Vec<_> = sealed.collect::<Result<_, _>>()?;
        sealed.insert(self.number, Vec::new());
        self.carry(sealed, own)
    }

    /// Hands the same to all, and returns what each has handed.
    pub fn share<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Broken> {
        if self.is_alone() {
            return Ok(vec![own]);
        }
        self.carry(vec![postcard::to_stdvec(&own)?; self.count], own)
    }

    /// Hands something to the first, which gets what each has handed. The others get nothing.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Broken> {
        let mut letters = self.letters();
        letters[0] = Some(own);
        Ok(self.exchange(letters)?.into_iter().flatten().collect())
    }

    /// Whether something is true for any.
    pub fn any(&self, own: bool) -> Result<bool, Broken> {
        Ok(self.share(own)?.contains(&true))
    }

    /// The least of what those have who have something.
    pub fn least<T: Ord + Serialize + DeserializeOwned>(
        &self,
        own: Option<T>,
    ) -> Result<Option<T>, Broken> {
        Ok(self.share(own)?.into_iter().flatten().min())
    }

    /// The same, for the most.
    pub fn most<T: Ord + Serialize + DeserializeOwned>(
        &self,
        own: Option<T>,
    ) -> Result<Option<T>, Broken> {
        Ok(self.share(own)?.into_iter().flatten().max())
    }

    /// The sum of what each has.
    pub fn sum(&self, own: u64) -> Result<u64, Broken> {
        Ok(self.share(own)?.into_iter().fold(0, u64::saturating_add))
    }

    /// Tells the others that it will make no more exchanges. Returns whether it is the one to say why, as many may
    /// fail for one reason.
    pub fn give_up(&self) -> bool {
        self.carrier.as_ref().is_none_or(|carrier| carrier.lock().give_up())
    }

    fn carry<T: DeserializeOwned>(
        &self,
        mut sealed: Vec<Vec<u8>>,
        own: T,
    ) -> Result<Vec<T>, Broken> {
        sealed[self.number] = Vec::new();
        let mut sealed = self.carrier.as_ref().ok_or(Broken::Peer)?.lock().exchange(sealed)?;
        sealed.remove(self.number);
        let letters = sealed.into_iter().map(|it| postcard::from_bytes(&it));
        let mut letters: Vec<T> = letters.collect::<Result<_, _>>()?;
        letters.insert(self.number, own);
        Ok(letters)
    }
}
