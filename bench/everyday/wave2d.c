/* The wave equation on a membrane, leapfrogging between two levels.
 * Style: float, one array indexed by t % 2, a VLA. */
#include "harness.h"

KERNEL void kernel(int steps, int n, float u[2][n][n], float speed[n][n]) {
  for (int t = 0; t < steps; t++) {
    int now = t % 2, next = (t + 1) % 2;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        float around = u[now][i - 1][j] + u[now][i + 1][j] + u[now][i][j - 1] + u[now][i][j + 1];
        u[next][i][j] = 2 * u[now][i][j] - u[next][i][j] + speed[i][j] * (around - 4 * u[now][i][j]);
      }
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(100, 9), n = h_size(2503, 53);
  float *u = h_floats(2 * n * n, -1, 1), *speed = h_floats(n * n, 0.1, 0.3);
  h_start();
  kernel(steps, n, (void *)u, (void *)speed);
  h_stop();
  h_hash(u, 2 * n * n * sizeof *u);
  return h_finish();
}
