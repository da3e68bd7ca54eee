module wave
  use omp_lib
  implicit none
contains
  subroutine advance()
    real(8) :: start
    !$omp parallel num_threads(2) private(start) ! @advance
    start = omp_get_wtime()
    do while (omp_get_wtime() < start + 0.2d0 * omp_get_thread_num())
    end do
    !$omp end parallel
  end subroutine
end module

program main
  use wave
  call advance()
end program
