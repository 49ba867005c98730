/* Z = (A B)(C D), through the two intermediate products X and Y. */
#include "../harness.h"

enum { M = SIZE(800, 41), N = SIZE(900, 53), P = SIZE(1000, 61), Q = SIZE(1100, 67), R = SIZE(1200, 79) };
#define X(i, j) AT(X, n, i, j)
#define A(i, j) AT(A, p, i, j)
#define B(i, j) AT(B, n, i, j)
#define Y(i, j) AT(Y, q, i, j)
#define C(i, j) AT(C, r, i, j)
#define D(i, j) AT(D, q, i, j)
#define Z(i, j) AT(Z, q, i, j)

KERNEL void kernel(int m, int n, int p, int q, int r, real MATRIX(X, DIM(N, n)), real MATRIX(A, DIM(P, p)),
                   real MATRIX(B, DIM(N, n)), real MATRIX(Y, DIM(Q, q)), real MATRIX(C, DIM(R, r)),
                   real MATRIX(D, DIM(Q, q)), real MATRIX(Z, DIM(Q, q))) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      X(i, j) = 0;
      for (int k = 0; k < p; k++) X(i, j) += A(i, k) * B(k, j);
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < q; j++) {
      Y(i, j) = 0;
      for (int k = 0; k < r; k++) Y(i, j) += C(i, k) * D(k, j);
    }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < q; j++) {
      Z(i, j) = 0;
      for (int k = 0; k < n; k++) Z(i, j) += X(i, k) * Y(k, j);
    }
}

int main(void) {
  void *X = reals(M * N), *A = reals(M * P), *B = reals(P * N), *Y = reals(N * Q), *C = reals(N * R),
       *D = reals(R * Q), *Z = reals(M * Q);
  TIMED(kernel(ARG(M), ARG(N), ARG(P), ARG(Q), ARG(R), X, A, B, Y, C, D, Z));
  hash(Z, M * Q);
  return finish();
}
