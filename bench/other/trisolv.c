/* Solves L x = b by forward substitution. */
#include "../harness.h"

enum { N = SIZE(2000, 131) };
#define L(i, j) AT(L, n, i, j)

KERNEL void kernel(int n, real MATRIX(L, DIM(N, n)), real *x, real *b) {
  for (int row = 0; row < n; row++) {
    real rest = b[row];
    for (int col = 0; col < row; col++) rest -= L(row, col) * x[col];
    x[row] = rest / L(row, row);
  }
}

int main(void) {
  void *L = dominant(N), *x = reals(N), *b = reals(N);
  TIMED(kernel(ARG(N), L, x, b));
  hash(x, N);
  return finish();
}
