//! Aligns the threads' sequences of clusters, in time that is linear in their length.
//!
//! Threads are added to a profile one by one, the longest first. While a thread agrees with the
//! profile it is simply copied. At a difference, the next few bursts are aligned by dynamic
//! programming, and the first half of that is kept.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::labels::{Label, NOISE};
use crate::sequences::Sequences;

/// How far ahead a difference is followed.
const WINDOW: usize = 48;
/// The kinds of burst that a column remembers.
const REMEMBERED: usize = 4;

/// A burst's site and cluster.
type Symbol = (u32, Label);

struct Column {
    id: u32,
    symbols: SmallVec<[Symbol; REMEMBERED]>,
}

/// The least worth that needs no look ahead.
const AGREES: i32 = 1;
/// It takes several matches to pay for a gap, or chance ones would raise the score.
const GAP: i32 = -12;

impl Column {
    /// What putting a burst here is worth. Different code in different clusters never shares a column.
    fn worth(&self, (site, label): Symbol) -> Option<i32> {
        let worth = |&(its_site, its_label): &Symbol| match (site == its_site, label == its_label) {
            (true, true) if label != NOISE => Some(2 * AGREES),
            (true, _) if label == NOISE || its_label == NOISE => Some(AGREES),
            (false, true) if label != NOISE => Some(0),
            (true, _) => Some(0),
            _ => None,
        };
        self.symbols.iter().filter_map(worth).max()
    }
}

#[derive(Clone, Copy)]
enum Move {
    Pair,
    SkipColumn,
    NewColumn,
}

/// The first moves of the best alignment of what is left of both.
fn plan(columns: &[Column], symbols: &[Symbol]) -> Vec<Move> {
    let (width, height) = (columns.len().min(WINDOW), symbols.len().min(WINDOW));
    // `best[c][s]` is the most that the columns from `c` and the symbols from `s` are worth. What is
    // left over costs nothing, unless the window holds the end of both.
    let mut best = [[0; WINDOW + 1]; WINDOW + 1];
    if columns.len().max(symbols.len()) <= WINDOW {
        (0..width).for_each(|c| best[c][height] = GAP * (width - c) as i32);
        (0..height).for_each(|s| best[width][s] = GAP * (height - s) as i32);
    }
    let paired = |best: &[[i32; WINDOW + 1]], c: usize, s: usize| {
        Some(best[c + 1][s + 1] + columns[c].worth(symbols[s])?)
    };
    for c in (0..width).rev() {
        for s in (0..height).rev() {
            let gapped = GAP + best[c + 1][s].max(best[c][s + 1]);
            best[c][s] = paired(&best, c, s).map_or(gapped, |it| it.max(gapped));
        }
    }
    let (mut c, mut s, mut moves) = (0, 0, Vec::new());
    while c < width.min(WINDOW / 2) && s < height.min(WINDOW / 2) {
        // In a tie, the longer gives way.
        let skipping = (best[c + 1][s], columns.len() - c);
        let (next, step) = match paired(&best, c, s) == Some(best[c][s]) {
            true => (Move::Pair, (1, 1)),
            false if skipping >= (best[c][s + 1], symbols.len() - s) => (Move::SkipColumn, (1, 0)),
            false => (Move::NewColumn, (0, 1)),
        };
        moves.push(next);
        (c, s) = (c + step.0, s + step.1);
    }
    moves
}

/// Each burst's column. The numbers of columns say nothing of their order.
pub(crate) fn align(sequences: &Sequences, labels: &[Label]) -> Vec<u32> {
    let mut threads: Vec<&Vec<u32>> = sequences.threads.iter().collect();
    threads.sort_by_key(|thread| Reverse(thread.len()));
    let longest = threads.first().map_or(0, |it| it.len());
    let (mut profile, mut columns_of) = (Vec::<Column>::new(), vec![0; labels.len()]);
    let mut ids = 0..;
    for thread in threads {
        let symbols: Vec<Symbol> =
            thread.iter().map(|&it| (sequences.site(it), labels[it as usize])).collect();
        let (mut rest, mut at) = (std::mem::take(&mut profile).into_iter(), 0);
        while at < symbols.len() {
            let ahead = rest.as_slice();
            let planned;
            let moves = match ahead.first().map(|column| column.worth(symbols[at])) {
                None => &[Move::NewColumn][..],
                Some(Some(AGREES..)) => &[Move::Pair],
                Some(_) => {
                    planned = plan(ahead, &symbols[at..]);
                    &planned
                }
            };
            for next in moves {
                let column = match next {
                    Move::SkipColumn => {
                        profile.extend(rest.next());
                        continue;
                    }
                    Move::Pair => rest.next(),
                    Move::NewColumn => ids.next().map(|id| Column { id, symbols: SmallVec::new() }),
                };
                let Some(mut column) = column else { continue };
                column.symbols.retain(|it| *it != symbols[at] && *it != (symbols[at].0, NOISE));
                let is_news = symbols[at].1 != NOISE || column.symbols.is_empty();
                if is_news && column.symbols.len() < REMEMBERED {
                    column.symbols.push(symbols[at]);
                }
                columns_of[thread[at] as usize] = column.id;
                profile.push(column);
                at += 1;
            }
        }
        profile.extend(rest);
        // Threads that have nothing in common would make each further one cost more.
        profile.truncate(4 * longest);
    }
    columns_of
}
