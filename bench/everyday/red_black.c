/* Red-black relaxation. */
#include "harness.h"

KERNEL void kernel(int steps, int n, double *u, const double *f) {
  for (int t = 0; t < steps; t++)
    for (int colour = 0; colour < 2; colour++)
      for (int i = 1; i < n - 1; i++)
        for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2)
          u[i * n + j] =
              0.25 * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1] - f[i * n + j]);
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(60, 5), n = h_size(1501, 47);
  double *u = h_doubles(n * n, 0.5, 1), *f = h_doubles(n * n, 0, 0.3);
  h_start();
  kernel(steps, n, u, f);
  h_stop();
  h_hash(u, (size_t)n * n * sizeof *u);
  return h_finish();
}
