/* The lower triangle of C = alpha (A B' + B A') + beta C. */
#include "../harness.h"

enum { N = SIZE(1200, 83), M = SIZE(1000, 61) };
#define C(i, j) AT(C, n, i, j)
#define A(i, j) AT(A, m, i, j)
#define B(i, j) AT(B, m, i, j)

KERNEL void kernel(int n, int m, real alpha, real beta, real MATRIX(C, DIM(N, n)), real MATRIX(A, DIM(M, m)),
                   real MATRIX(B, DIM(M, m))) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) C(i, j) *= beta;
  for (int i = 0; i < n; i++)
    for (int k = 0; k < m; k++)
      for (int j = 0; j <= i; j++) C(i, j) += alpha * A(i, k) * B(j, k) + alpha * B(i, k) * A(j, k);
}

int main(void) {
  void *C = reals(N * N), *A = reals(N * M), *B = reals(N * M);
  TIMED(kernel(ARG(N), ARG(M), 1.25, 0.75, C, A, B));
  hash(C, N * N);
  return finish();
}
