/* Solves A x = b: elimination by columns, then substitution forwards and backwards. */
#include "../harness.h"

enum { N = SIZE(2000, 233) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int n, real MATRIX(A, DIM(N, n)), real *b, real *x, real *y) {
  for (int k = 0; k < n; k++)
    for (int row = k + 1; row < n; row++) {
      A(row, k) /= A(k, k);
      for (int col = k + 1; col < n; col++) A(row, col) -= A(row, k) * A(k, col);
    }
  for (int row = 0; row < n; row++) {
    real rest = b[row];
    for (int col = 0; col < row; col++) rest -= A(row, col) * y[col];
    y[row] = rest;
  }
  for (int row = n - 1; row >= 0; row--) {
    real rest = y[row];
    for (int col = row + 1; col < n; col++) rest -= A(row, col) * x[col];
    x[row] = rest / A(row, row);
  }
}

int main(void) {
  void *A = dominant(N), *b = reals(N), *x = reals(N), *y = reals(N);
  TIMED(kernel(ARG(N), A, b, x, y));
  hash(A, N * N);
  hash(x, N);
  return finish();
}
