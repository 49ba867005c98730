/* D = alpha (A B) C + beta D, through the intermediate product T. */
#include "../harness.h"

enum { M = SIZE(800, 41), N = SIZE(900, 53), P = SIZE(1100, 67), Q = SIZE(1200, 79) };
#define T(i, j) AT(T, n, i, j)
#define A(i, j) AT(A, p, i, j)
#define B(i, j) AT(B, n, i, j)
#define C(i, j) AT(C, q, i, j)
#define D(i, j) AT(D, q, i, j)

KERNEL void kernel(int m, int n, int p, int q, real alpha, real beta, real MATRIX(T, DIM(N, n)),
                   real MATRIX(A, DIM(P, p)), real MATRIX(B, DIM(N, n)), real MATRIX(C, DIM(Q, q)),
                   real MATRIX(D, DIM(Q, q))) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      real sum = 0;
      for (int k = 0; k < p; k++) sum += A(i, k) * B(k, j);
      T(i, j) = alpha * sum;
    }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < q; j++) {
      real sum = 0;
      for (int k = 0; k < n; k++) sum += T(i, k) * C(k, j);
      D(i, j) = sum + beta * D(i, j);
    }
}

int main(void) {
  void *T = reals(M * N), *A = reals(M * P), *B = reals(P * N), *C = reals(N * Q), *D = reals(M * Q);
  TIMED(kernel(ARG(M), ARG(N), ARG(P), ARG(Q), 1.25, 0.75, T, A, B, C, D));
  hash(D, M * Q);
  return finish();
}
