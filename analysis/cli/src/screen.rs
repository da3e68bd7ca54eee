//! The terminal, taken over until this is dropped.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossterm::terminal::{
    self, Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How soon a key, a signal or a new size is noticed.
const TICK: Duration = Duration::from_millis(100);

pub struct Screen {
    is_over: Arc<AtomicBool>,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let screen = Self { is_over: Arc::default() };
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, screen.is_over.clone())?;
        }
        if io::stdin().is_terminal() && terminal::enable_raw_mode().is_ok() {
            let is_over = screen.is_over.clone();
            std::thread::Builder::new().spawn(move || {
                await_quit();
                is_over.store(true, Relaxed);
            })?;
        }
        execute!(io::stdout(), EnterAlternateScreen, DisableLineWrap, cursor::Hide)?;
        Ok(screen)
    }

    /// Shows what `render` makes of the terminal's height. Returns false if the user quits, or the
    /// terminal has gone.
    pub fn show(&self, render: impl Fn(usize) -> String, time: Duration) -> bool {
        let (until, mut drawn) = (Instant::now() + time, None);
        while Instant::now() < until {
            let size = Some(terminal::window_size().ok().map(|size| (size.rows, size.columns)));
            if self.is_over.load(Relaxed) || drawn != size && draw(&render).is_err() {
                return false;
            }
            drawn = size;
            std::thread::sleep(TICK);
        }
        !self.is_over.load(Relaxed)
    }
}

/// Returns at `q`, Escape, Control-C or the end of the input. Crossterm's own reader never returns
/// from a terminal that has hung up.
fn await_quit() {
    let mut keys = [0; 64];
    loop {
        match io::stdin().read(&mut keys).map(|count| &keys[..count]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(TICK),
            Err(_) | Ok([] | b"\x1b") => return,
            Ok(keys) if keys.iter().any(|key| b"q\x03".contains(key)) => return,
            Ok(_) => {}
        }
    }
}

fn draw(render: &impl Fn(usize) -> String) -> io::Result<()> {
    let height = terminal::size()
        .map(|(_, height)| height)
        .ok()
        .filter(|&height| height > 0)
        .unwrap_or(laggard_render::top::LINES as u16);
    crate::terminal::learn_width(io::stdout());
    let mut out = Vec::new();
    for (row, line) in (0..height).zip(render(height.into()).lines().chain(std::iter::repeat(""))) {
        queue!(out, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
        out.extend(line.as_bytes());
    }
    io::stdout().write_all(&out).and_then(|()| io::stdout().flush())
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), cursor::Show, EnableLineWrap, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
