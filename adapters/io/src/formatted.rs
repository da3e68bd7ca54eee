//! `printf`, `scanf` and their like. Stable Rust cannot define a variadic function, so each builds
//! a `va_list`, and calls the wrapper of its `v` form.

/// A line has a name, its `v` form, and the number of its named arguments.
macro_rules! variadic {
    ($($name:ident $with_list:ident $named:tt;)*) => {$(
        // SAFETY: the `v` form takes the same named arguments, and then the list.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            laggard_arch::call_with_list!(crate::stdio::$with_list, $named)
        }
    )*};
}

variadic! {
    printf vprintf 1;
    fprintf vfprintf 2;
    dprintf vdprintf 2;
    __printf_chk __vprintf_chk 2;
    __fprintf_chk __vfprintf_chk 3;
    __dprintf_chk __vdprintf_chk 3;
    scanf vscanf 1;
    fscanf vfscanf 2;
    __isoc99_scanf __isoc99_vscanf 1;
    __isoc99_fscanf __isoc99_vfscanf 2;
    __isoc23_scanf __isoc23_vscanf 1;
    __isoc23_fscanf __isoc23_vfscanf 2;
}
