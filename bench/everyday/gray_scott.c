/* Reaction and diffusion on a torus, with tests at the edges. */
#include "harness.h"

KERNEL void kernel(int steps, int n, double *u, double *v, double *un, double *vn) {
  for (int t = 0; t < steps; t++) {
    for (int y = 0; y < n; y++) {
      int up = y == 0 ? n - 1 : y - 1, down = y == n - 1 ? 0 : y + 1;
      for (int x = 0; x < n; x++) {
        int left = x == 0 ? n - 1 : x - 1, right = x == n - 1 ? 0 : x + 1;
        double a = u[y * n + x], b = v[y * n + x], r = a * b * b;
        un[y * n + x] = a + 0.16 * (u[up * n + x] + u[down * n + x] + u[y * n + left] + u[y * n + right] - 4 * a) - r +
                        0.035 * (1 - a);
        vn[y * n + x] =
            b + 0.08 * (v[up * n + x] + v[down * n + x] + v[y * n + left] + v[y * n + right] - 4 * b) + r - 0.1 * b;
      }
    }
    double *other = u;
    u = un;
    un = other;
    other = v;
    v = vn;
    vn = other;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(100, 5), n = h_size(701, 47);
  double *u = h_doubles(n * n, 0.5, 1), *v = h_doubles(n * n, 0, 0.3), *un = h_alloc(n * n, 8), *vn = h_alloc(n * n, 8);
  h_start();
  kernel(steps, n, u, v, un, vn);
  h_stop();
  h_hash(u, (size_t)n * n * sizeof *u);
  return h_finish();
}
