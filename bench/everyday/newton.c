/* Newton's iteration for cube roots, until each has converged. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int n, const double *a, double *root, int *steps) {
  for (int i = 0; i < n; i++) {
    double x = a[i];
    int k = 0;
    while (k < 100 && fabs(x * x * x - a[i]) > 1e-12 * a[i]) {
      x -= (x * x * x - a[i]) / (3 * x * x);
      k++;
    }
    root[i] = x;
    steps[i] = k;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(1000003, 1777), *steps = h_alloc(n, 4);
  double *a = h_doubles(n, 0.1, 1000), *root = h_alloc(n, 8);
  h_start();
  kernel(n, a, root, steps);
  h_stop();
  h_hash(root, (size_t)n * sizeof *root);
  h_hash(steps, (size_t)n * sizeof *steps);
  return h_finish();
}
