/* A = Q R by the modified Gram-Schmidt process. */
#include "../harness.h"

enum { M = SIZE(1200, 97), N = SIZE(1000, 79) };
#define A(i, j) AT(A, n, i, j)
#define Q(i, j) AT(Q, n, i, j)
#define R(i, j) AT(R, n, i, j)

KERNEL void kernel(int m, int n, real MATRIX(A, DIM(N, n)), real MATRIX(Q, DIM(N, n)),
                   real MATRIX(R, DIM(N, n))) {
  for (int col = 0; col < n; col++) {
    real square = 0;
    for (int row = 0; row < m; row++) square += A(row, col) * A(row, col);
    R(col, col) = sqrt(square);
    for (int row = 0; row < m; row++) Q(row, col) = A(row, col) / R(col, col);
    for (int later = col + 1; later < n; later++) {
      R(col, later) = 0;
      for (int row = 0; row < m; row++) R(col, later) += Q(row, col) * A(row, later);
      for (int row = 0; row < m; row++) A(row, later) -= R(col, later) * Q(row, col);
    }
  }
}

int main(void) {
  void *A = reals(M * N), *Q = reals(M * N), *R = reals(N * N);
  TIMED(kernel(ARG(M), ARG(N), A, Q, R));
  hash(Q, M * N);
  hash(R, N * N);
  return finish();
}
