! Goes on for three steps from its last checkpoint.
program counts
  use, intrinsic :: iso_c_binding
  use laggard_state
  implicit none
  real(c_double), target :: field(2, 50) = 0
  real(c_double), target :: time = 0
  integer(c_int64_t) :: step, first

  if (laggard_state_open("counts  ") /= 0) error stop
  if (laggard_state_protect("field", field, c_sizeof(field)) /= 0) error stop
  if (laggard_state_protect("time", time, c_sizeof(time)) /= 0) error stop
  first = max(laggard_state_restore(), 0_c_int64_t)
  do step = first + 1, first + 3
    field = field + 1
    time = time + 1
    if (laggard_state_is_due() < 0) error stop
    if (laggard_state_save(step) /= 0) error stop
  end do
  if (laggard_state_close() /= 0) error stop
  print '(i0)', nint(sum(field) + time)
end program
