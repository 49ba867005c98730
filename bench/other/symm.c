/* C = alpha S B + beta C, for a symmetric S of which the lower triangle is stored. */
#include "../harness.h"

enum { M = SIZE(1000, 73), N = SIZE(1200, 59) };
#define C(i, j) AT(C, n, i, j)
#define S(i, j) AT(S, m, i, j)
#define B(i, j) AT(B, n, i, j)

KERNEL void kernel(int m, int n, real alpha, real beta, real MATRIX(C, DIM(N, n)), real MATRIX(S, DIM(M, m)),
                   real MATRIX(B, DIM(N, n))) {
  for (int row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      real left = 0, scaled = alpha * B(row, col);
      for (int k = 0; k < row; k++) {
        left += S(row, k) * B(k, col);
        C(k, col) += scaled * S(row, k);
      }
      C(row, col) = beta * C(row, col) + scaled * S(row, row) + alpha * left;
    }
}

int main(void) {
  void *C = reals(M * N), *S = reals(M * M), *B = reals(M * N);
  TIMED(kernel(ARG(M), ARG(N), 1.25, 0.75, C, S, B));
  hash(C, M * N);
  return finish();
}
