//! A job's checkpoints, from opening to closing. Every function is called by all ranks together.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::copies::{self, Background};
use crate::ending::Ending;
use crate::job::{Job, Level};
use crate::marks::Marks;
use crate::part::{self, Arrays, Header};
use crate::places::{self, Id, Places};
use crate::ranks::Ranks;
use crate::recovery::{self, Lost};
use crate::schedule::Schedule;
use crate::settings::{self, Settings};
use crate::{say, sets};

/// The bits with which ranks answer whether a checkpoint is due.
const DUE: u8 = 1;
const ENDING: u8 = 2;

/// The newest checkpoint.
struct Last {
    header: Header,
    has_parity: bool,
    /// Whether its copy has been begun.
    is_shared: bool,
}

/// What each rank brings to a save.
#[derive(Serialize, Deserialize)]
struct Proposal {
    step: i64,
    level: Level,
    is_copying: bool,
}

pub struct State {
    pub arrays: Arrays,
    job: Job,
    schedule: Schedule,
    marks: Marks,
    _lock: Option<File>,
    /// Those that earlier jobs committed, in order.
    found: Vec<Id>,
    next: Id,
    last: Option<Last>,
    last_with_parity: Option<Id>,
    /// Saving would then bury what could not be restored.
    has_failed_restore: bool,
    copying: Option<(Id, Background<f64>)>,
    removing: Option<Background<()>>,
    computing_since: Instant,
    last_asked: Instant,
    is_warned: Arc<AtomicBool>,
    ending: Ending,
    /// Whether the next checkpoint may be the job's last.
    is_ending: bool,
}

impl State {
    pub fn open(name: &str) -> Result<Self> {
        let ranks = Ranks::join()?;
        let Settings { local, shared, rates, signal, end_unix_s } =
            ranks.agree(Settings::read(name))?;
        let host = settings::host();
        let directory = local.as_os_str().as_encoded_bytes().to_vec();
        let all = ranks.gather(&(host.clone(), directory, shared.is_some(), fastrand::u64(..)))?;
        let (own, first) = (&all[ranks.own], &all[0]);
        if all.iter().any(|it| it.2 != first.2) {
            return Err(ranks.shared("only some ranks have LAGGARD_STATE_SHARED".into()));
        }
        let numbers: BTreeMap<_, _> = all.iter().map(|it| &it.0).zip(0..).collect();
        let hosts: Vec<usize> = all.iter().map(|it| numbers[&it.0]).collect();
        let neighbours =
            (0..ranks.count).filter(|it| (&all[*it].0, &all[*it].1) == (&own.0, &own.1)).collect();
        let job = Job {
            sets: sets::of(&hosts),
            ranks,
            places: Places { local, shared },
            hosts,
            neighbours,
        };

        let is_warned = Arc::new(AtomicBool::new(false));
        let prepare = || {
            signal.map(|it| signal_hook::flag::register(it, is_warned.clone())).transpose()?;
            job.places
                .shared
                .as_deref()
                .filter(|_| job.ranks.own == 0)
                .map(places::create)
                .transpose()?;
            places::create(&job.places.local)?;
            job.looks_after_directory().then(|| job.places.lock(crc32fast::hash(&host))).transpose()
        };
        let (lock, seen) = (job.ranks.agree(prepare())?, job.list()?);
        if job.looks_after_directory() {
            job.places.remove_local(|id| seen.get(&id) == Some(&false));
            job.places.remove_spares();
        }
        let has = [true, !job.sets.is_empty(), job.places.shared.is_some()];
        let levels = Level::ALL.into_iter().filter(|it| has[*it as usize]).collect();
        Ok(Self {
            arrays: Arrays::new(),
            job,
            schedule: Schedule::new(levels, rates),
            marks: Marks::find(),
            _lock: lock,
            next: Id { number: seen.keys().last().map_or(1, |it| it.number + 1), mark: first.3 },
            found: seen.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
            last: None,
            last_with_parity: None,
            has_failed_restore: false,
            copying: None,
            removing: None,
            computing_since: Instant::now(),
            last_asked: Instant::now(),
            is_warned,
            ending: Ending::at(end_unix_s),
            is_ending: false,
        })
    }

    fn header(&self, id: Id, step: i64) -> Header {
        Header::of_arrays(id, step, (self.job.ranks.own, self.job.ranks.count), &self.arrays)
    }

    /// `None` if nothing was ever saved.
    pub fn restore(&mut self) -> Result<Option<i64>> {
        if self.last.is_some() {
            // The program goes back within its own run.
            self.finish_background()?;
            self.found = self.job.list()?.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        }
        if self.found.is_empty() {
            return Ok(None);
        }
        self.has_failed_restore = true;
        let (marks, bytes) = (self.marks, part::total_bytes(&self.arrays));
        let (id, restored) = marks.restart(1, bytes, || self.restore_newest())?;
        self.has_failed_restore = false;
        let (job, header) = (&self.job, self.header(id, restored.step));
        let lacks_copy = job.places.copy(id, job.ranks.own).is_some_and(|it| !it.exists());
        let is_unnamed = !job.places.data(id, job.ranks.own).exists();
        let flags = job.ranks.any(u8::from(lacks_copy) | u8::from(is_unnamed) << 1)?;
        let is_in_place = restored.is_in_place && flags & 2 == 0;
        self.last = Some(Last { header, has_parity: is_in_place, is_shared: flags & 1 == 0 });
        self.last_with_parity = Some(id);
        if !is_in_place {
            // As it is, it might not survive the next loss.
            self.write(restored.step, self.schedule.highest_local())?;
        }
        self.share()?;
        (self.computing_since, self.last_asked) = (Instant::now(), Instant::now());
        Ok(Some(restored.step))
    }

    fn restore_newest(&mut self) -> Result<(Id, recovery::Restored)> {
        let mut first_loss = None;
        for &id in self.found.iter().rev() {
            match recovery::restore(&self.job, id, &mut self.arrays)? {
                Ok(restored) => {
                    if let Some(why) = first_loss.filter(|_| self.job.ranks.own == 0) {
                        say(&format!(
                            "going back to step {}, since in a newer checkpoint {why}",
                            restored.step
                        ));
                    }
                    return Ok((id, restored));
                }
                Err(Lost(why)) => drop(first_loss.get_or_insert(why)),
            }
        }
        Err(self.job.ranks.shared(format!(
            "checkpoints were saved, and none can be recovered: in the newest, {}. To start afresh, remove their directories",
            first_loss.unwrap_or_default()
        )))
    }

    pub fn is_due(&mut self) -> Result<bool> {
        let step_s =
            std::mem::replace(&mut self.last_asked, Instant::now()).elapsed().as_secs_f64();
        let mut own = u8::from(self.is_warned.swap(false, Relaxed)) * ENDING;
        if self.job.ranks.own == 0 {
            // Of the steps on either side of the interval's end, this takes the nearer.
            let computed_s = self.computing_since.elapsed().as_secs_f64() + step_s / 2.0;
            own |= u8::from(computed_s >= self.schedule.interval_s()) * DUE;
            let now_s = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
            own |= u8::from(self.ending.has_come_near(now_s, step_s, self.schedule.whole_cost_s()))
                * ENDING;
        }
        let all = self.job.ranks.any(own)?;
        self.is_ending |= all & ENDING != 0;
        Ok(all != 0 || self.is_ending)
    }

    pub fn save(&mut self, step: i64) -> Result<()> {
        let is_first = self.job.ranks.own == 0;
        let level = if is_first && !self.is_ending {
            self.schedule.level()
        } else {
            self.schedule.highest()
        };
        let is_copying = self.copying.as_ref().is_some_and(|(_, it)| !it.is_finished());
        let all = self.job.ranks.gather(&Proposal { step, level, is_copying })?;
        let check = || {
            ensure!(
                !self.has_failed_restore,
                "nothing is saved after a failed restore, which that would bury"
            );
            ensure!(step >= 0, "a step cannot be negative, as {step} is");
            ensure!(step == all[0].step, "it saves step {step}, and rank 0 step {}", all[0].step);
            Ok(())
        };
        self.job.ranks.agree(check())?;

        let local_level = all[0].level.min(self.schedule.highest_local());
        self.write(step, local_level)?;
        let is_ending = std::mem::take(&mut self.is_ending);
        // While one copy is under way, the next waits for a later checkpoint.
        let can_share = is_ending || all.iter().all(|it| !it.is_copying);
        let level = if can_share { all[0].level } else { local_level };
        self.schedule.count(level);
        let mut copied = if can_share { self.finish_copy() } else { Ok(()) };
        if level == Level::Shared {
            copied = copied.and(self.share());
        }
        if is_ending {
            copied = copied.and(self.finish_copy());
        }
        (self.computing_since, self.last_asked) = (Instant::now(), Instant::now());
        copied
    }

    /// Writes and commits a checkpoint on the hosts. If that fails, the earlier ones are all that is left.
    fn write(&mut self, step: i64, level: Level) -> Result<()> {
        let (id, header, start) = (self.next, self.header(self.next, step), Instant::now());
        self.next.number += 1;
        let (job, arrays, has_parity) = (&self.job, &mut self.arrays, level == Level::Parity);
        let (bytes, removing) = (part::total_bytes(arrays), self.removing.take());
        let written = self.marks.checkpoint(self.schedule.number(level), bytes, || {
            // The room that it makes may be needed.
            removing.map(Background::finish);
            let path = job.places.fresh(id, job.ranks.own);
            job.places.prepare(&path);
            let part = part::write_arrays(&path, &header, arrays);
            let part = job
                .ranks
                .agree(part.with_context(|| format!("cannot write {}", path.display())))?;
            job.secure(&part, &header, has_parity)?;
            job.commit(id)
        });
        if written.is_err() {
            job.places.remove_local(|other| other == id);
            job.places.remove_spares();
            return written;
        }
        let seconds = start.elapsed().as_secs_f64();
        self.schedule.measure(level, seconds);

        self.last_with_parity = self.last_with_parity.filter(|_| !job.sets.is_empty());
        let before =
            self.last.replace(Last { header, has_parity, is_shared: false }).map(|it| it.header.id);
        if has_parity {
            self.last_with_parity = Some(id);
        }
        let (places, kept) = (job.places.clone(), [before, self.last_with_parity]);
        let being_copied = self.copying.as_ref().map(|(id, _)| *id);
        let remove = move || {
            let is_unwanted = |other| other < id && !kept.contains(&Some(other));
            places.remove_local(|other| is_unwanted(other) && Some(other) == being_copied);
            places.retire_local(|other| is_unwanted(other) && Some(other) != being_copied);
            Ok(())
        };
        self.removing = job.looks_after_directory().then(|| Background::start(remove));
        Ok(())
    }

    /// Begins to copy the newest checkpoint, unless that is needless. No other copy may be under way.
    fn share(&mut self) -> Result<()> {
        let (job, marks, number) = (&self.job, self.marks, self.schedule.number(Level::Shared));
        let Some(last) = self.last.as_mut().filter(|it| !it.is_shared) else { return Ok(()) };
        let (id, is_first) = (last.header.id, job.ranks.own == 0);
        let Some(directory) = job.places.copies(id) else { return Ok(()) };
        let part = marks.checkpoint(number, part::total_bytes(&self.arrays), || {
            // From now on, losing every host is an error, and no first start.
            job.ranks.agree(if is_first { places::create(&directory) } else { Ok(()) })?;
            job.open_part(id)
        })?;
        let when_done = move || marks.durable(number);
        let own = (job.ranks.own, job.ranks.count);
        self.copying = copies::start(&job.places, id, own, part, when_done).map(|copy| (id, copy));
        last.is_shared = true;
        Ok(())
    }

    fn finish_copy(&mut self) -> Result<()> {
        let Some((_, copying)) = self.copying.take() else { return Ok(()) };
        let seconds = self.job.ranks.gather(&self.job.ranks.agree(copying.finish())?)?;
        self.schedule.measure(Level::Shared, seconds.into_iter().fold(0.0, f64::max));
        Ok(())
    }

    fn finish_background(&mut self) -> Result<()> {
        self.removing.take().map(Background::finish);
        self.finish_copy()
    }

    pub fn close(mut self) -> Result<()> {
        let copied = self.finish_background();
        let secured = self.add_parity();
        self.job.places.remove_spares();
        // Without its parity, the checkpoint needs its shared copy all the more.
        let shared = self.share().and(self.finish_copy());
        copied.and(secured).and(shared)
    }

    /// To the newest checkpoint, if it lacks that.
    fn add_parity(&self) -> Result<()> {
        match self.last.as_ref().filter(|it| !it.has_parity && !self.job.sets.is_empty()) {
            Some(last) => self.job.secure(&self.job.open_part(last.header.id)?, &last.header, true),
            None => Ok(()),
        }
    }
}
