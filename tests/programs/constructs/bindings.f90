! The omp_* routines from Fortran. They are separate symbols that take references, with variants for
! 8-byte integers; and a nestable lock is a handle, too small to hold the lock itself.
program bindings
  use omp_lib
  implicit none

  call simple_locks()
  call nestable_locks()
  call settings()
  call places()
  call clock()
  call pauses()

contains
  subroutine show(what, value)
    character(*), intent(in) :: what
    integer, intent(in) :: value
    print '(a, " = ", i0)', what, value
  end subroutine

  subroutine expect(what, value, wanted)
    character(*), intent(in) :: what
    integer, intent(in) :: value, wanted
    call show(what, value)
    if (value /= wanted) error stop 1
  end subroutine

  ! The middle element is the lock, and its neighbours show a write beyond it.
  subroutine simple_locks()
    integer(omp_lock_kind) :: locks(3)
    integer :: count, i
    locks = -1
    count = 0
    call omp_init_lock(locks(2))
    !$omp parallel do
    do i = 1, 300
      if (.not. omp_test_lock(locks(2))) call omp_set_lock(locks(2))
      count = count + 1
      call omp_unset_lock(locks(2))
    end do
    call omp_set_lock(locks(2))
    !$omp parallel
    if (omp_test_lock(locks(2))) error stop 2
    !$omp end parallel
    call omp_unset_lock(locks(2))
    call omp_destroy_lock(locks(2))
    call expect('under a lock', count, 300)
    call expect('neighbours', int(iand(locks(1), locks(3))), -1)
  end subroutine

  subroutine nestable_locks()
    integer(omp_nest_lock_kind) :: locks(3)
    integer :: count, i
    locks = -1
    count = 0
    call omp_init_nest_lock(locks(2))
    !$omp parallel do schedule(dynamic)
    do i = 1, 300
      call omp_set_nest_lock(locks(2))
      if (omp_test_nest_lock(locks(2)) /= 2) error stop 3
      call omp_unset_nest_lock(locks(2))
      count = count + 1
      call omp_unset_nest_lock(locks(2))
    end do
    call expect('depth', omp_test_nest_lock(locks(2)), 1)
    !$omp task if(.false.) shared(locks)
    if (omp_test_nest_lock(locks(2)) /= 0) error stop 4
    !$omp end task
    call omp_unset_nest_lock(locks(2))
    call omp_destroy_nest_lock(locks(2))
    call expect('under a nestable lock', count, 300)
    call expect('neighbours', int(iand(locks(1), locks(3))), -1)
  end subroutine

  subroutine settings()
    integer(omp_sched_kind) :: kind
    integer :: chunk
    integer(8) :: wide_chunk
    call omp_get_schedule(kind, chunk)
    call show('kind', kind)
    call show('chunk', chunk)
    call show('threads', omp_get_max_threads())
    call omp_set_dynamic(.false._8)
    call omp_set_num_threads(3_8)
    call omp_set_max_active_levels(2_8)
    call omp_set_schedule(omp_sched_guided, 6_8)
    call omp_get_schedule(kind, wide_chunk)
    call expect('wide chunk', int(wide_chunk), 6)
    !$omp parallel
    !$omp single
    call expect('team', omp_get_team_size(1_8), omp_get_num_threads())
    call expect('forker', omp_get_ancestor_thread_num(0), 0)
    call show('size', omp_get_num_threads())
    !$omp end single
    !$omp end parallel
  end subroutine

  subroutine places()
    integer, allocatable :: ids(:)
    character(80) :: text
    call show('places', omp_get_num_places())
    call show('processors', omp_get_place_num_procs(0))
    allocate (ids(omp_get_place_num_procs(0)))
    call omp_get_place_proc_ids(0, ids)
    call show('their numbers', sum(ids))
    call omp_set_affinity_format('thread %n of %N')
    call expect('length', omp_capture_affinity(text, ''), 13)
    print '(a)', trim(text)
  end subroutine

  ! Programs keep the time in single precision, which works only if its origin is recent.
  subroutine clock()
    call show('before 1980', merge(1, 0, omp_get_wtime() < 3d8))
    call expect('tick', merge(1, 0, omp_get_wtick() > 0), 1)
  end subroutine

  subroutine pauses()
    call expect('soft pause', omp_pause_resource(omp_pause_soft, omp_get_initial_device()), 0)
    call simple_locks()
    call expect('hard pause', omp_pause_resource_all(omp_pause_hard), 0)
    call nestable_locks()
  end subroutine
end program
