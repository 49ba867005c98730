/* B = alpha L' B in place, for a lower triangular L with a unit diagonal. */
#include "../harness.h"

enum { M = SIZE(1000, 211), N = SIZE(1200, 53) };
#define L(i, j) AT(L, m, i, j)
#define B(i, j) AT(B, n, i, j)

KERNEL void kernel(int m, int n, real alpha, real MATRIX(L, DIM(M, m)), real MATRIX(B, DIM(N, n))) {
  for (int row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      for (int below = row + 1; below < m; below++) B(row, col) += L(below, row) * B(below, col);
      B(row, col) *= alpha;
    }
}

int main(void) {
  void *L = reals(M * M), *B = reals(M * N);
  TIMED(kernel(ARG(M), ARG(N), 1.25, L, B));
  hash(B, M * N);
  return finish();
}
