/* Five-point smoothing, back and forth between two grids. */
#include "../harness.h"

enum { STEPS = SIZE(500, 31), N = SIZE(1300, 59) };
#define U(i, j) AT(U, n, i, j)
#define V(i, j) AT(V, n, i, j)

KERNEL void kernel(int steps, int n, real fifth, real MATRIX(U, DIM(N, n)), real MATRIX(V, DIM(N, n))) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        V(y, x) = fifth * (U(y - 1, x) + U(y, x - 1) + U(y, x) + U(y, x + 1) + U(y + 1, x));
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        U(y, x) = fifth * (V(y - 1, x) + V(y, x - 1) + V(y, x) + V(y, x + 1) + V(y + 1, x));
  }
}

int main(void) {
  void *U = reals(N * N), *V = reals(N * N);
  TIMED(kernel(ARG(STEPS), ARG(N), 0.2, U, V));
  hash(U, N * N);
  return finish();
}
