! A ring in which rank 1 is 200 ms late once. BINDING picks mpif.h (77), mpi (90) or mpi_f08 (8).
program ring
#if BINDING == 8
    use mpi_f08
#elif BINDING == 90
    use mpi
#endif
    use iso_c_binding, only: c_int
    implicit none
#if BINDING == 77
    include 'mpif.h'
#endif
#if BINDING == 8
    type(MPI_Request) :: requests(2)
    type(MPI_Comm) :: comm
#else
    integer :: requests(2), comm
#endif
    interface
        subroutine usleep(microseconds) bind(C)
            import :: c_int
            integer(c_int), value :: microseconds
        end subroutine
    end interface
    integer :: rank, ranks, step, got, total, error

    call MPI_Init(error)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
    call MPI_Comm_rank(comm, rank, error)
    call MPI_Comm_size(comm, ranks, error)
    do step = 1, 5
        call usleep(merge(205000, 5000, rank == 1 .and. step == 3))
        call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 4, comm, requests(1), error) ! @late
        call MPI_Isend(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 4, comm, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
        total = got
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, error)
    end do
    call MPI_Barrier(comm, error)
    if (rank == 0) print '(i0)', total
    call MPI_Finalize(error)
end program
