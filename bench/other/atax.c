/* y += A' (A x), one row of A at a time. */
#include "../harness.h"

enum { M = SIZE(1900, 61), N = SIZE(2100, 83) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int m, int n, real MATRIX(A, DIM(N, n)), real *x, real *y) {
  for (int row = 0; row < m; row++) {
    real dot = 0;
    for (int col = 0; col < n; col++) dot += A(row, col) * x[col];
    for (int col = 0; col < n; col++) y[col] += dot * A(row, col);
  }
}

int main(void) {
  void *A = reals(M * N), *x = reals(N), *y = reals(N);
  TIMED(kernel(ARG(M), ARG(N), A, x, y));
  hash(y, N);
  return finish();
}
