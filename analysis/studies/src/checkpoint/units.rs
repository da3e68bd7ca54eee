//! The amounts in a field of an option or a file. A refusal names the field.

use anyhow::{Result, bail, ensure};
use laggard_units::parse::{self, Refusal};
use laggard_words::shorten;

fn named(field: &str, text: &str, parsed: Result<f64, Refusal>) -> Result<f64> {
    let shown = shorten(text.trim(), 40);
    match parsed {
        Ok(value) => Ok(value),
        Err(Refusal::Not(wanted)) => bail!("{field} must be {wanted}, and is \"{shown}\""),
        Err(Refusal::Negative) => bail!("{field} cannot be negative, and is {shown}"),
        Err(doubt) => bail!("{field} is {shown}, {doubt}"),
    }
}

/// It may also be as `sacct` prints one, `1-02:03:04`. `5:00` could be minutes or hours.
pub fn time(field: &str, text: &str) -> Result<f64> {
    let elapsed =
        laggard_io::slurm::seconds(text.trim()).ok().filter(|_| text.matches(':').count() == 2);
    named(field, text, elapsed.map_or_else(|| parse::time(text), |seconds| Ok(seconds as f64)))
}

pub fn rate(field: &str, text: &str) -> Result<f64> {
    named(field, text, parse::rate(text))
}

/// The rate, given the mean time between failures.
pub fn rate_of_mtbf(field: &str, text: &str) -> Result<f64> {
    let mtbf = time(field, text)?;
    ensure!(mtbf >= 1e-100, "{field} must be above 0, and is {}", shorten(text.trim(), 40));
    Ok(mtbf.recip())
}

pub fn share(field: &str, text: &str) -> Result<f64> {
    let share = named(field, text, parse::share(text))?;
    ensure!(share <= 1.0, "{field} cannot be over 100%, and is {}", shorten(text.trim(), 40));
    Ok(share)
}

/// Refuses a number too small to be bytes, which was meant in some other unit.
fn needs_unit(field: &str, text: &str) -> Result<()> {
    let amount = text.split('/').next().unwrap_or(text).trim();
    let is_bare = amount.parse().is_ok_and(|it: f64| it > 0.0 && it < 1e6);
    ensure!(
        !is_bare,
        "{field} needs a unit, such as MB or GiB, and is {}",
        shorten(text.trim(), 40)
    );
    Ok(())
}

pub fn size(field: &str, text: &str) -> Result<f64> {
    needs_unit(field, text).and_then(|()| named(field, text, parse::size(text)))
}

pub fn bandwidth(field: &str, text: &str) -> Result<f64> {
    needs_unit(field, text).and_then(|()| named(field, text, parse::bandwidth(text)))
}
