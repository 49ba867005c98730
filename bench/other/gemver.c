/* A += a b' + c d', then x += beta A' y, then w += alpha A x. */
#include "../harness.h"

enum { N = SIZE(2000, 83) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int n, real alpha, real beta, real MATRIX(A, DIM(N, n)), real *a, real *b, real *c,
                   real *d, real *x, real *y, real *w) {
  for (int row = 0; row < n; row++)
    for (int col = 0; col < n; col++) A(row, col) += a[row] * b[col] + c[row] * d[col];
  for (int col = 0; col < n; col++)
    for (int row = 0; row < n; row++) x[col] += beta * A(row, col) * y[row];
  for (int row = 0; row < n; row++)
    for (int col = 0; col < n; col++) w[row] += alpha * A(row, col) * x[col];
}

int main(void) {
  void *A = reals(N * N), *a = reals(N), *b = reals(N), *c = reals(N), *d = reals(N), *x = reals(N),
       *y = reals(N), *w = reals(N);
  TIMED(kernel(ARG(N), 1.25, 0.75, A, a, b, c, d, x, y, w));
  hash(A, N * N);
  hash(w, N);
  return finish();
}
