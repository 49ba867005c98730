/* Nine-point smoothing in place, so that each point waits for the one before it. */
#include "../harness.h"

enum { STEPS = SIZE(500, 5), N = SIZE(2000, 59) };
#define U(i, j) AT(U, n, i, j)

KERNEL void kernel(int steps, int n, real MATRIX(U, DIM(N, n))) {
  for (int t = 0; t < steps; t++)
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        U(y, x) = (U(y - 1, x - 1) + U(y - 1, x) + U(y - 1, x + 1) + U(y, x - 1) + U(y, x) + U(y, x + 1) +
                   U(y + 1, x - 1) + U(y + 1, x) + U(y + 1, x + 1)) / 9;
}

int main(void) {
  void *U = reals(N * N);
  TIMED(kernel(ARG(STEPS), ARG(N), U));
  hash(U, N * N);
  return finish();
}
