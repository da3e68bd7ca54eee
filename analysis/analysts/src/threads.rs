//! Analysts that are threads of one process.

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::{Analyst, Broken, Carrier};

/// Both are by analyst.
#[derive(Default)]
struct Channels {
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
}

impl Carrier for Channels {
    fn exchange(&mut self, letters: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Broken> {
        // One that is gone is missed below.
        self.to.iter().zip(letters).for_each(|(to, letter)| _ = to.send(letter));
        self.from.iter().map(|from| from.recv().map_err(|_| Broken::Peer)).collect()
    }
}

impl Analyst {
    /// Has so many do the same work, the first of them on this thread. Returns what each gives.
    pub fn threads<T: Send>(count: usize, work: impl Fn(&Self) -> T + Sync) -> Vec<T> {
        let mut all: Vec<Channels> =
            std::iter::repeat_with(Channels::default).take(count).collect();
        for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
            let (sender, receiver) = unbounded();
            all[from].to.push(sender);
            all[to].from.push(receiver);
        }
        let work = |(number, channels)| work(&Self::among(count, number, channels));
        let mut all = all.into_iter().enumerate();
        let first = all.next();
        std::thread::scope(|scope| {
            let others: Vec<_> = all.map(|own| scope.spawn(move || work(own))).collect();
            let others = others
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            first.map(work).into_iter().chain(others).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_arrive_in_the_order_of_their_senders() {
        let received = Analyst::threads(3, |it| {
            it.exchange((0..3).map(|to| 10 * it.number() + to).collect()).unwrap()
        });
        assert_eq!(received, [[0, 10, 20], [1, 11, 21], [2, 12, 22]]);
    }

    #[test]
    fn nobody_waits_for_one_that_has_given_up() {
        let is_told =
            Analyst::threads(4, |it| it.number() == 2 || matches!(it.sum(1), Err(Broken::Peer)));
        assert_eq!(is_told, [true; 4]);
    }
}
