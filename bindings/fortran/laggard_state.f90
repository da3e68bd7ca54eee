! Checkpoints from Fortran, as in laggard/state.h. Link with -llaggard_state.
!
! The module holds only interfaces, so compiling this file gives a laggard_state.mod for your compiler
! and no code to link.
module laggard_state
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_size_t
  implicit none
  private :: c_int, c_int64_t, c_size_t

  interface
    integer(c_int) function laggard_state_open(name)
      import :: c_int
      character(*), intent(in) :: name
    end function

    ! The array may be a scalar. It must be contiguous, and a target, since later calls read and write it.
    integer(c_int) function laggard_state_protect(name, array, bytes)
      import :: c_int, c_size_t
      character(*), intent(in) :: name
      type(*), target :: array(*)
!GCC$ ATTRIBUTES NO_ARG_CHECK :: array
      integer(c_size_t), intent(in) :: bytes
    end function

    integer(c_int64_t) function laggard_state_restore() bind(c)
      import :: c_int64_t
    end function

    integer(c_int) function laggard_state_is_due() bind(c)
      import :: c_int
    end function

    integer(c_int) function laggard_state_save(step) bind(c)
      import :: c_int, c_int64_t
      integer(c_int64_t), value :: step
    end function

    integer(c_int) function laggard_state_close() bind(c)
      import :: c_int
    end function
  end interface
end module
