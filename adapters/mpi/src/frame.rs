//! A call's arguments, where the trampoline left them.
//!
//! ```text
//! word  0..N       N              N + 1           N + 2..
//!       registers  frame pointer  return address  the arguments that the caller stacked
//! ```
//!
//! On x86-64 N is 6, and the frame pointer's word is only padding. On AArch64 N is 8.

const REGISTERS: usize = laggard_arch::IN_REGISTERS;
const RETURN_ADDRESS: usize = REGISTERS + 1;
/// More than any function has. Those past a call's own are words of its caller's frame.
const ARGUMENTS: usize = 16;

/// Only the trampoline makes one, and it lasts for that call.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Frame(*mut usize);

/// The word that holds an argument.
#[derive(Clone, Copy)]
pub struct Slot(u8);

impl Slot {
    pub const fn of_argument(position: usize) -> Self {
        assert!(position < ARGUMENTS);
        Self((if position < REGISTERS { position } else { position + 2 }) as u8)
    }

    pub const ABSENT: Self = Self(u8::MAX);

    #[inline(always)]
    pub fn is_absent(self) -> bool {
        self.0 == Self::ABSENT.0
    }
}

impl Frame {
    #[inline(always)]
    fn word(self, at: usize) -> usize {
        // SAFETY: callers stay within the layout above, all of which is on this thread's stack,
        // below the frames that started the thread.
        unsafe { self.0.add(at).read_volatile() }
    }

    #[inline(always)]
    pub fn return_address(self) -> u64 {
        self.word(RETURN_ADDRESS) as u64
    }

    /// A place on the stack just below the return address, and so below all of the program's frames.
    #[inline(always)]
    pub fn anchor(self) -> *const u8 {
        self.0.wrapping_add(RETURN_ADDRESS - 1).cast()
    }

    #[inline(always)]
    pub fn get(self, slot: Slot) -> Option<usize> {
        (!slot.is_absent()).then(|| self.word(slot.0.into()))
    }

    /// # Safety
    /// The call has this argument, so the word is the callee's to change.
    #[inline(always)]
    pub unsafe fn set(self, slot: Slot, value: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(slot.0.into()).write_volatile(value) }
    }

    /// # Safety
    /// `target` is a function that takes this call's `len` arguments.
    #[inline(always)]
    pub unsafe fn forward_first(self, len: usize, target: usize) -> usize {
        type W = usize;
        type Target = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W) -> W;
        type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W) -> W;
        let w = |position| self.word(Slot::of_argument(position).0.into());
        // SAFETY: as for `forward`.
        unsafe {
            match len {
                ..=6 => {
                    std::mem::transmute::<usize, Short>(target)(w(0), w(1), w(2), w(3), w(4), w(5))
                }
                7..=8 => std::mem::transmute::<usize, Target>(target)(
                    w(0),
                    w(1),
                    w(2),
                    w(3),
                    w(4),
                    w(5),
                    w(6),
                    w(7),
                ),
                _ => self.forward(target),
            }
        }
    }

    /// # Safety
    /// `target` is a function that takes this call's arguments.
    #[inline(always)]
    pub unsafe fn forward(self, target: usize) -> usize {
        type W = usize;
        type Target =
            unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let w = |position| self.word(Slot::of_argument(position).0.into());
        // SAFETY: in both calling conventions the caller removes the arguments, so extra ones do no harm.
        unsafe {
            let target = std::mem::transmute::<usize, Target>(target);
            target(
                w(0),
                w(1),
                w(2),
                w(3),
                w(4),
                w(5),
                w(6),
                w(7),
                w(8),
                w(9),
                w(10),
                w(11),
                w(12),
                w(13),
                w(14),
                w(15),
            )
        }
    }
}
