/* The lower triangle of C = alpha A A' + beta C. */
#include "../harness.h"

enum { N = SIZE(1200, 83), M = SIZE(1000, 61) };
#define C(i, j) AT(C, n, i, j)
#define A(i, j) AT(A, m, i, j)

KERNEL void kernel(int n, int m, real alpha, real beta, real MATRIX(C, DIM(N, n)),
                   real MATRIX(A, DIM(M, m))) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      C(i, j) *= beta;
      for (int k = 0; k < m; k++) C(i, j) += alpha * A(i, k) * A(j, k);
    }
}

int main(void) {
  void *C = reals(N * N), *A = reals(N * M);
  TIMED(kernel(ARG(N), ARG(M), 1.25, 0.75, C, A));
  hash(C, N * N);
  return finish();
}
