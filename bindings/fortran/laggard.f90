! Laggard's Fortran interface. Link with -llaggard, and set LAGGARD=1 to record.
!
! The module holds only interfaces, so compiling this file gives a laggard.mod for your compiler
! and no code to link. Trailing blanks of names and values are ignored.
module laggard
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: laggard_begin, laggard_end, laggard_set_int, laggard_set_double, laggard_set_string
  public :: laggard_track, laggard_untrack, laggard_flush, laggard_trigger
  public :: laggard_pause, laggard_resume
  public :: laggard_checkpoint_begin, laggard_checkpoint_end, laggard_checkpoint_durable
  public :: laggard_restart_begin, laggard_restart_end

  interface
    ! Begins a region on this thread.
    subroutine laggard_begin(name)
      character(*), intent(in) :: name
    end subroutine

    ! Ends this thread's innermost region of that name.
    subroutine laggard_end(name)
      character(*), intent(in) :: name
    end subroutine

    ! Sets an attribute for what follows on this thread, and in the teams that it forks.
    subroutine laggard_set_string(key, value)
      character(*), intent(in) :: key, value
    end subroutine

    ! Names a contiguous array of numbers or derived types. The array is never read.
    subroutine laggard_track(name, array, element_size, count)
      import :: c_size_t
      character(*), intent(in) :: name
      type(*) :: array(*)
      integer(c_size_t), intent(in) :: element_size, count
    end subroutine

    ! Marks the end of an array.
    subroutine laggard_untrack(array) bind(c, name="laggard_untrack")
      type(*) :: array(*)
    end subroutine

    ! Returns once everything that has ended so far, on any thread, is in the run's files.
    subroutine laggard_flush() bind(c, name="laggard_flush")
    end subroutine

    ! Leaves what the whole process does out of the run, until laggard_resume.
    subroutine laggard_pause() bind(c, name="laggard_pause")
    end subroutine

    ! Ends a pause.
    subroutine laggard_resume() bind(c, name="laggard_resume")
    end subroutine

    ! With LAGGARD=triggered, keeps the events before and after this moment.
    subroutine laggard_trigger(reason)
      character(*), intent(in) :: reason
    end subroutine

    ! Marks that this process stops for a checkpoint. Levels count from 1, the cheapest.
    subroutine laggard_checkpoint_begin(level) bind(c, name="laggard_checkpoint_begin")
      import :: c_int
      integer(c_int), value :: level
    end subroutine

    ! Marks that it goes on, with its part of the checkpoint's size, or 0.
    subroutine laggard_checkpoint_end(level, bytes) bind(c, name="laggard_checkpoint_end")
      import :: c_int, c_int64_t
      integer(c_int), value :: level
      integer(c_int64_t), value :: bytes
    end subroutine

    ! Marks that a checkpoint that was written in the background can now be used.
    subroutine laggard_checkpoint_durable(level) bind(c, name="laggard_checkpoint_durable")
      import :: c_int
      integer(c_int), value :: level
    end subroutine

    ! Marks that this process begins to restart from a checkpoint.
    subroutine laggard_restart_begin(level) bind(c, name="laggard_restart_begin")
      import :: c_int
      integer(c_int), value :: level
    end subroutine

    ! Marks that it has restarted, with the bytes that it read, or 0.
    subroutine laggard_restart_end(level, bytes) bind(c, name="laggard_restart_end")
      import :: c_int, c_int64_t
      integer(c_int), value :: level
      integer(c_int64_t), value :: bytes
    end subroutine
  end interface

  ! As laggard_set_string, for an integer.
  interface laggard_set_int
    subroutine laggard_set_int32(key, value)
      import :: int32
      character(*), intent(in) :: key
      integer(int32), intent(in) :: value
    end subroutine

    subroutine laggard_set_int64(key, value)
      import :: int64
      character(*), intent(in) :: key
      integer(int64), intent(in) :: value
    end subroutine
  end interface

  ! As laggard_set_string, for a real.
  interface laggard_set_double
    subroutine laggard_set_real32(key, value)
      import :: real32
      character(*), intent(in) :: key
      real(real32), intent(in) :: value
    end subroutine

    subroutine laggard_set_real64(key, value)
      import :: real64
      character(*), intent(in) :: key
      real(real64), intent(in) :: value
    end subroutine
  end interface
end module
