/* Heat flow by alternating directions: a tridiagonal solve along each column, then along each row. */
#include "../harness.h"

enum { STEPS = SIZE(500, 3), N = SIZE(1000, 47) };
#define U(i, j) AT(U, n, i, j)
#define V(i, j) AT(V, n, i, j)
#define C(i, j) AT(C, n, i, j)
#define D(i, j) AT(D, n, i, j)

KERNEL void kernel(int steps, int n, real r, real MATRIX(U, DIM(N, n)), real MATRIX(V, DIM(N, n)),
                   real MATRIX(C, DIM(N, n)), real MATRIX(D, DIM(N, n))) {
  for (int t = 0; t < steps; t++) {
    for (int x = 1; x < n - 1; x++) {
      C(x, 0) = 0, D(x, 0) = V(0, x);
      for (int y = 1; y < n - 1; y++) {
        real pivot = 1 + 2 * r - r * C(x, y - 1);
        C(x, y) = r / pivot;
        D(x, y) = (r * (U(y, x - 1) + U(y, x + 1)) + (1 - 2 * r) * U(y, x) + r * D(x, y - 1)) / pivot;
      }
      for (int y = n - 2; y > 0; y--) V(y, x) = D(x, y) + C(x, y) * V(y + 1, x);
    }
    for (int y = 1; y < n - 1; y++) {
      C(y, 0) = 0, D(y, 0) = U(y, 0);
      for (int x = 1; x < n - 1; x++) {
        real pivot = 1 + 2 * r - r * C(y, x - 1);
        C(y, x) = r / pivot;
        D(y, x) = (r * (V(y - 1, x) + V(y + 1, x)) + (1 - 2 * r) * V(y, x) + r * D(y, x - 1)) / pivot;
      }
      for (int x = n - 2; x > 0; x--) U(y, x) = D(y, x) + C(y, x) * U(y, x + 1);
    }
  }
}

int main(void) {
  void *U = reals(N * N), *V = reals(N * N), *C = reals(N * N), *D = reals(N * N);
  TIMED(kernel(ARG(STEPS), ARG(N), 0.3, U, V, C, D));
  hash(U, N * N);
  return finish();
}
