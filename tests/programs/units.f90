! Writes and reads units in each form, and leaves one for the runtime to write out at exit.
program units
    implicit none
    real(8) :: values(100000) = 1
    integer :: unit, line

    open (newunit=unit, file='values.bin', form='unformatted')
    write (unit) values
    close (unit)
    open (newunit=unit, file='values.bin', form='unformatted')
    read (unit) values
    close (unit)
    open (newunit=unit, file='unclosed.txt')
    do line = 1, 1000
        write (unit, '(i6, f8.2)') line, values(line)
    end do
end program units
