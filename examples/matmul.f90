! A textbook matrix product in Fortran. docs/languages.md shows how to build it through Rhomb.
subroutine multiply(n, a, b, c)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(out) :: c(n, n)
  integer :: i, j, k
  do i = 1, n
    do j = 1, n
      c(i, j) = 0
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

program example
  implicit none
  character(16) :: argument
  integer :: n, i
  real(8), allocatable :: a(:), b(:), c(:)
  call get_command_argument(1, argument)
  n = 1000
  if (len_trim(argument) > 0) read (argument, *) n
  allocate (a(n * n), b(n * n), c(n * n))
  do i = 1, n * n
    a(i) = mod(i, 97) / 7d0
    b(i) = mod(i, 89) / 3d0
  end do
  call multiply(n, a, b, c)
  print '(z16)', sum(c)
end program
