/* u += A x and v += A' y. */
#include "../harness.h"

enum { N = SIZE(2000, 83) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int n, real MATRIX(A, DIM(N, n)), real *x, real *y, real *u, real *v) {
  for (int row = 0; row < n; row++)
    for (int col = 0; col < n; col++) u[row] += A(row, col) * x[col];
  for (int col = 0; col < n; col++)
    for (int row = 0; row < n; row++) v[col] += A(row, col) * y[row];
}

int main(void) {
  void *A = reals(N * N), *x = reals(N), *y = reals(N), *u = reals(N), *v = reals(N);
  TIMED(kernel(ARG(N), A, x, y, u, v));
  hash(u, N);
  hash(v, N);
  return finish();
}
