! A vibrating string. Each thread moves one piece, and the last also waits for a slow sensor.
!
!   gfortran -g -fopenmp string.f90 $(pkg-config --cflags --libs laggard)
!   laggard run -- ./a.out
program string
  use, intrinsic :: iso_c_binding, only: c_int
  use laggard
  use omp_lib
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      import :: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer, parameter :: points = 10000, steps = 8
  real :: height(0:points + 1) = 0, speed(points) = 0
  integer :: step, i

  height(points / 2) = 1
  do step = 1, steps
    call laggard_set_int("step", step)
    !$omp parallel
    call laggard_begin("forces")
    !$omp do
    do i = 1, points
      speed(i) = speed(i) + (height(i - 1) - 2 * height(i) + height(i + 1)) / 4
    end do
    !$omp end do nowait
    call laggard_end("forces")
    call laggard_begin("sensor")
    if (omp_get_thread_num() == omp_get_num_threads() - 1) call usleep(40000)
    call laggard_end("sensor")
    !$omp end parallel
    height(1:points) = height(1:points) + speed
  end do
  print *, "the highest point is at", maxval(height)
end program
