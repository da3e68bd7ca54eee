//! `printf`, `scanf` and their like. Stable Rust cannot define a variadic function, so each builds
//! the `va_list` of the System V ABI, and calls the wrapper of its `v` form.
//!
//! ```text
//! rsp  0..48          48..176  176..200   200             208..
//!      six registers  xmm0-7   a va_list  return address  the arguments that the caller stacked
//! ```

/// A line has a name, its `v` form, the bytes of its named arguments, and the register after them.
macro_rules! variadic {
    ($($name:ident $with_list:ident $named:literal $register:literal;)*) => {$(
        // SAFETY: the frame is as above and keeps the stack aligned, and the callee has the named
        // arguments in the registers that they came in.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "sub rsp, 200",
                ".cfi_adjust_cfa_offset 200",
                "mov [rsp + 8], rsi",
                "mov [rsp + 16], rdx",
                "mov [rsp + 24], rcx",
                "mov [rsp + 32], r8",
                "mov [rsp + 40], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movups [rsp + 48 + 16 * \\n], xmm\\n",
                ".endr",
                concat!("mov dword ptr [rsp + 176], ", $named),
                "mov dword ptr [rsp + 180], 48",
                "lea rax, [rsp + 208]",
                "mov [rsp + 184], rax",
                "mov [rsp + 192], rsp",
                concat!("lea ", $register, ", [rsp + 176]"),
                "call {}",
                "add rsp, 200",
                ".cfi_adjust_cfa_offset -200",
                "ret",
                ".cfi_endproc",
                sym crate::stdio::$with_list,
            )
        }
    )*};
}

variadic! {
    printf vprintf 8 "rsi";
    fprintf vfprintf 16 "rdx";
    dprintf vdprintf 16 "rdx";
    __printf_chk __vprintf_chk 16 "rdx";
    __fprintf_chk __vfprintf_chk 24 "rcx";
    __dprintf_chk __vdprintf_chk 24 "rcx";
    scanf vscanf 8 "rsi";
    fscanf vfscanf 16 "rdx";
    __isoc99_scanf __isoc99_vscanf 8 "rsi";
    __isoc99_fscanf __isoc99_vfscanf 16 "rdx";
    __isoc23_scanf __isoc23_vscanf 8 "rsi";
    __isoc23_fscanf __isoc23_vfscanf 16 "rdx";
}
