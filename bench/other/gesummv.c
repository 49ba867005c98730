/* y = alpha A x + beta B x. */
#include "../harness.h"

enum { N = SIZE(1300, 83) };
#define A(i, j) AT(A, n, i, j)
#define B(i, j) AT(B, n, i, j)

KERNEL void kernel(int n, real alpha, real beta, real MATRIX(A, DIM(N, n)), real MATRIX(B, DIM(N, n)),
                   real *x, real *y) {
  for (int row = 0; row < n; row++) {
    real first = 0, second = 0;
    for (int col = 0; col < n; col++) {
      first += A(row, col) * x[col];
      second += B(row, col) * x[col];
    }
    y[row] = alpha * first + beta * second;
  }
}

int main(void) {
  void *A = reals(N * N), *B = reals(N * N), *x = reals(N), *y = reals(N);
  TIMED(kernel(ARG(N), 1.25, 0.75, A, B, x, y));
  hash(y, N);
  return finish();
}
