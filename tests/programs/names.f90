! Makes each call of the Fortran module, and prints an array's address.
program names
  use, intrinsic :: iso_c_binding
  use laggard
  implicit none
  character(40) :: padded = " two words", blank = ""
  character(0) :: empty
  real(8), target :: grid(10, 20)

  call laggard_begin(padded)
  call laggard_begin("solver"(1:5))
  call laggard_end("solve  ")
  call laggard_end(" two words")
  call laggard_begin("solve"//c_null_char)
  call laggard_end("solve")
  call laggard_begin(blank)
  call laggard_end(empty)
  call laggard_set_int("default ", -3)
  call laggard_set_int("long", 2_8**40)
  call laggard_set_double("single", 0.5)
  call laggard_set_double("double", 0.1d0)
  call laggard_set_string("text  ", padded)
  call laggard_track("grid  ", grid, c_sizeof(grid(1, 1)), size(grid, kind=c_size_t))
  call laggard_untrack(grid)
  call laggard_trigger(padded)
  call laggard_pause()
  call laggard_begin("left out")
  call laggard_end("left out")
  call laggard_resume()
  call laggard_flush()
  print *, transfer(c_loc(grid), 0_c_intptr_t)
end program
