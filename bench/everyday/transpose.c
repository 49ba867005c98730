/* A transposition. */
#include "harness.h"

KERNEL void kernel(int n, int m, const float *a, float *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) b[j * n + i] = a[i * m + j];
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(4096, 37), m = h_size(3000, 49);
  float *a = h_floats(n * m, -1, 1), *b = h_alloc(n * m, 4);
  h_start();
  kernel(n, m, a, b);
  h_stop();
  h_hash(b, (size_t)n * m * sizeof *b);
  return h_finish();
}
