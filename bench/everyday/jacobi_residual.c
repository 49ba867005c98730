/* Jacobi sweeps with a copy back, until the change is small. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int limit, int n, double *u, double *next) {
  for (int t = 0; t < limit; t++) {
    double change = 0;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        next[i * n + j] = 0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
        change = fmax(change, fabs(next[i * n + j] - u[i * n + j]));
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) u[i * n + j] = next[i * n + j];
    if (change < 1e-9) break;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(40, 5), n = h_size(1501, 47);
  double *u = h_doubles(n * n, 0.5, 1), *f = h_alloc(n * n, 8);
  h_start();
  kernel(steps, n, u, f);
  h_stop();
  h_hash(u, (size_t)n * n * sizeof *u);
  return h_finish();
}
