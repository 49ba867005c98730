/* Explicit heat flow in a cube, back and forth between two grids. */
#include "../harness.h"

enum { STEPS = SIZE(500, 7), N = SIZE(120, 21) };
#define U(i, j, k) AT3(U, n, n, i, j, k)
#define V(i, j, k) AT3(V, n, n, i, j, k)

KERNEL void kernel(int steps, int n, real r, real CUBE(U, DIM(N, n), DIM(N, n)),
                   real CUBE(V, DIM(N, n), DIM(N, n))) {
  for (int t = 0; t < steps; t++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          V(z, y, x) = U(z, y, x) + r * (U(z - 1, y, x) + U(z + 1, y, x) + U(z, y - 1, x) + U(z, y + 1, x) +
                                         U(z, y, x - 1) + U(z, y, x + 1) - 6 * U(z, y, x));
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          U(z, y, x) = V(z, y, x) + r * (V(z - 1, y, x) + V(z + 1, y, x) + V(z, y - 1, x) + V(z, y + 1, x) +
                                         V(z, y, x - 1) + V(z, y, x + 1) - 6 * V(z, y, x));
  }
}

int main(void) {
  void *U = reals(N * N * N), *V = reals(N * N * N);
  TIMED(kernel(ARG(STEPS), ARG(N), 0.125, U, V));
  hash(U, N * N * N);
  return finish();
}
