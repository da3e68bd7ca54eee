//! When a last checkpoint is due, given the time at which the scheduler will end the job.

/// Besides the time that a last checkpoint needs, this is left before the job's end.
const MARGIN_S: f64 = 30.0;

pub struct Ending {
    /// In seconds since 1970.
    unix_s: Option<f64>,
    was_near: bool,
}

impl Ending {
    pub fn at(unix_s: Option<f64>) -> Self {
        Self { unix_s, was_near: false }
    }

    /// Whether the end has come near since the last step. One slow step can make it seem so, and it then does again.
    pub fn has_come_near(&mut self, now_unix_s: f64, step_s: f64, checkpoint_s: f64) -> bool {
        let needed_s = MARGIN_S + 2.0 * (step_s + checkpoint_s);
        let is_near = self.unix_s.is_some_and(|end_s| now_unix_s + needed_s >= end_s);
        !std::mem::replace(&mut self.was_near, is_near) && is_near
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_setup_does_not_use_up_the_last_checkpoint() {
        let mut ending = Ending::at(Some(3600.0));
        assert!(ending.has_come_near(1200.0, 1200.0, 5.0));
        let steps = (121..360).map(|step| f64::from(step) * 10.0);
        let due: Vec<f64> = steps.filter(|&now_s| ending.has_come_near(now_s, 10.0, 5.0)).collect();
        assert_eq!(due, [3540.0]);
    }
}
