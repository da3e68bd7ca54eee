! Calls an entry point whose argument libomp takes by value, and libgomp by reference.
program places
  use omp_lib
  !$omp parallel num_threads(2)
  !$omp barrier
  !$omp end parallel
  print '(i0)', omp_get_place_num_procs(0)
end program
