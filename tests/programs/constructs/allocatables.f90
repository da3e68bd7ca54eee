! Allocatables in an OpenMP allocator's memory, which libgomp keeps a list of. This needs GCC 14 and
! -fopenmp-allocators.
program allocatables
  use iso_c_binding
  use omp_lib
  implicit none
  integer :: total, i

  total = 0
  !$omp parallel do schedule(dynamic) reduction(+: total)
  do i = 1, 20
    ! libgomp does not lock its list.
    !$omp critical
    total = total + through_the_heap(i)
    !$omp end critical
  end do
  print '(a, i0)', 'total = ', total
  if (total /= 11 * 210) error stop 1

contains
  integer function through_the_heap(value)
    integer, intent(in) :: value
    integer, allocatable, target :: scalar, array(:)
    !$omp allocators allocate(align(256), allocator(omp_default_mem_alloc): scalar, array)
    allocate (scalar, array(10))
    if (mod(transfer(c_loc(scalar), 0_c_intptr_t), 256_c_intptr_t) /= 0) error stop 2
    scalar = value
    array(:) = value
    through_the_heap = scalar + sum(array)
    deallocate (scalar)
  end function
end program
