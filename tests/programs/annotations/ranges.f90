! Fortran calls ROCTx's C functions.
program ranges
    use, intrinsic :: iso_c_binding
    implicit none
    interface
        integer(c_int) function push(message) bind(c, name="roctxRangePushA")
            import
            character(kind=c_char) :: message(*)
        end function
        integer(c_int) function pop() bind(c, name="roctxRangePop")
            import
        end function
    end interface
    print *, push("solve" // c_null_char)
    print *, pop()
end program
