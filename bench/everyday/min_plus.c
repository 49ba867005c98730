/* A min-plus product, written with a test. */
#include "harness.h"

KERNEL void kernel(int n, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        if (a[i * n + k] + b[k * n + j] < c[i * n + j]) c[i * n + j] = a[i * n + k] + b[k * n + j];
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(601, 47);
  float *a = h_floats(n * n, 0, 9), *b = h_floats(n * n, 0, 9), *c = h_floats(n * n, 0, 99);
  h_start();
  kernel(n, a, b, c);
  h_stop();
  h_hash(c, (size_t)n * n * sizeof *c);
  return h_finish();
}
