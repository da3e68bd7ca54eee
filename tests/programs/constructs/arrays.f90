! What is particular to Fortran's constructs: allocatables and other arrays with descriptors in
! data-sharing clauses, workshare, common blocks, and loops with any step.
program arrays
  use omp_lib
  implicit none
  type bag
    integer, allocatable :: items(:)
  end type

  call in_regions()
  !$omp parallel
  !$omp single
  call in_tasks(9, 'nine and more')
  !$omp end single
  !$omp end parallel
  call workshare()
  call common_blocks()
  call steps(-3)
  call dependences()
  ! Last, since after a task reduction outside any team libgomp frees later teams too early.
  call in_tasks(7, 'seven')

contains
  subroutine expect(what, value, wanted)
    character(*), intent(in) :: what
    integer, intent(in) :: value, wanted
    print '(a, " = ", i0)', what, value
    if (value /= wanted) error stop 1
  end subroutine

  subroutine in_regions()
    integer, allocatable :: first(:), last(:), sums(:), told(:)
    integer :: i
    allocate (first(5), source=2)
    allocate (last(3), sums(0:3), told(2), source=0)
    !$omp parallel firstprivate(first) private(told)
    if (sum(first) /= 10 .or. .not. allocated(told)) error stop 2
    first = 0
    !$omp do schedule(dynamic) lastprivate(last) reduction(+: sums)
    do i = 1, 20
      last(:) = i
      sums(mod(i, 4)) = sums(mod(i, 4)) + i
    end do
    !$omp single
    told(:) = [4, 5]
    !$omp end single copyprivate(told)
    if (sum(told) /= 9) error stop 3
    !$omp end parallel
    call expect('first', sum(first), 10)
    call expect('last', sum(last), 60)
    call expect('sums', sums(1), 45)
  end subroutine

  ! Each task changes and frees its own copies.
  subroutine in_tasks(n, text)
    integer, intent(in) :: n
    character(*), intent(in) :: text
    integer, allocatable :: heap(:, :), never(:)
    integer :: automatic(n), total, i, j
    character(len(text)) :: word
    type(bag) :: nested
    allocate (heap(n, 2), source=1)
    allocate (nested%items(3), source=100)
    automatic = 10
    word = text
    total = 0
    do i = 1, 4
      !$omp task firstprivate(heap, never, automatic, nested, word) shared(total) if(i > 2)
      if (allocated(never) .or. word /= text) error stop 4
      !$omp atomic
      total = total + sum(heap) + sum(automatic) + sum(nested%items)
      deallocate (heap)
      automatic = 0
      nested%items(:) = 0
      word = ''
      !$omp end task
    end do
    !$omp taskwait
    call expect('tasks', total, 4 * (12 * n + 300))
    do i = 1, 2
      total = 0
      !$omp taskloop firstprivate(heap) reduction(+: total) grainsize(1) if(i == 2)
      do j = 1, 5
        total = total + sum(heap)
        heap(:, :) = 0
      end do
      call expect('taskloop', total, 10 * n)
    end do
    call expect('originals', sum(heap) + sum(automatic) + sum(nested%items), 12 * n + 300)
  end subroutine

  subroutine workshare()
    integer :: a(40), b(40), total, i
    !$omp parallel workshare
    forall (i=1:40) a(i) = i
    b = 2 * a
    where (mod(a, 2) == 0) b = 0
    total = sum(b)
    !$omp end parallel workshare
    call expect('workshare', total, 800)
    !$omp parallel
    !$omp workshare
    a = a + b
    !$omp critical
    total = total + 1
    !$omp end critical
    !$omp end workshare nowait
    !$omp end parallel
    call expect('nowait', sum(a) + total, 820 + 800 + 801)
  end subroutine

  subroutine common_blocks()
    integer :: seed, table(3)
    integer, allocatable, save :: scratch(:)
    common /own/ seed, table
    !$omp threadprivate(/own/, scratch)
    seed = 5
    table = [1, 2, 3]
    allocate (scratch(4), source=7)
    !$omp parallel copyin(/own/, scratch)
    if (seed + sum(table) + sum(scratch) /= 39) error stop 5
    seed = seed + omp_get_thread_num() + 1
    !$omp end parallel
    call expect('seed', seed, 6)
  end subroutine

  subroutine steps(step)
    integer, intent(in) :: step
    integer(8) :: wide
    integer(1) :: narrow
    integer :: i, total, digits
    complex(kind(1d0)) :: turned
    total = 0
    digits = 0
    turned = 0
    !$omp parallel
    !$omp do schedule(guided) reduction(+: total, turned)
    do wide = huge(wide) - 1, huge(wide) - 30, step
      total = total + int(huge(wide) - wide)
      turned = turned + (1, 2)
    end do
    !$omp do schedule(runtime) reduction(+: total)
    do narrow = -40, 40, 20
      total = total + 1000
    end do
    !$omp do schedule(dynamic) ordered
    do i = 9, 1, step
      !$omp ordered
      digits = digits * 10 + i
      !$omp end ordered
    end do
    !$omp do schedule(dynamic)
    do i = 1, 9, step
      error stop 6
    end do
    !$omp end parallel
    call expect('steps', total, 5145)
    call expect('complex', nint(aimag(turned)), 20)
    call expect('digits', digits, 963)
  end subroutine

  subroutine dependences()
    integer :: cells(0:8), i
    integer(omp_depend_kind) :: object
    integer(omp_event_handle_kind) :: event
    cells = 1
    !$omp depobj(object) depend(inout: cells(8))
    !$omp parallel
    !$omp single
    !$omp task detach(event) depend(out: cells(0))
    cells(0) = 2
    !$omp end task
    do i = 1, 8
      !$omp task depend(in: cells(i - 1)) depend(out: cells(i))
      cells(i) = 2 * cells(i - 1)
      !$omp end task
    end do
    !$omp task depend(depobj: object)
    cells(8) = cells(8) + 1
    !$omp end task
    call omp_fulfill_event(event)
    !$omp end single
    !$omp end parallel
    call expect('dependences', cells(8), 513)
  end subroutine
end program
