/* Three-point smoothing, back and forth between two vectors. */
#include "../harness.h"

enum { STEPS = SIZE(500, 31), N = SIZE(2000, 83) };

KERNEL void kernel(int steps, int n, real third, real *u, real *v) {
  for (int t = 0; t < steps; t++) {
    for (int x = 1; x < n - 1; x++) v[x] = third * (u[x - 1] + u[x] + u[x + 1]);
    for (int x = 1; x < n - 1; x++) u[x] = third * (v[x - 1] + v[x] + v[x + 1]);
  }
}

int main(void) {
  void *u = reals(N), *v = reals(N);
  TIMED(kernel(ARG(STEPS), ARG(N), 0.3333, u, v));
  hash(u, N);
  return finish();
}
