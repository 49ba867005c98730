/* The two products of a step of the biconjugate gradient method: u += A' r and v = A p. */
#include "../harness.h"

enum { M = SIZE(2100, 61), N = SIZE(1900, 83) };
#define A(i, j) AT(A, n, i, j)

KERNEL void kernel(int m, int n, real MATRIX(A, DIM(N, n)), real *r, real *p, real *u, real *v) {
  for (int row = 0; row < m; row++) {
    v[row] = 0;
    for (int col = 0; col < n; col++) {
      u[col] += A(row, col) * r[row];
      v[row] += A(row, col) * p[col];
    }
  }
}

int main(void) {
  void *A = reals(M * N), *r = reals(M), *p = reals(N), *u = reals(N), *v = reals(M);
  TIMED(kernel(ARG(M), ARG(N), A, r, p, u, v));
  hash(u, N);
  hash(v, M);
  return finish();
}
