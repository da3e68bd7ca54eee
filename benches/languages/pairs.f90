subroutine fortran_pairs(pairs) bind(c)
  use, intrinsic :: iso_c_binding, only: c_long
  use laggard
  implicit none
  integer(c_long), value :: pairs
  integer(c_long) :: i

  do i = 1, pairs
    call laggard_begin("empty")
    call laggard_end("empty")
  end do
end subroutine
