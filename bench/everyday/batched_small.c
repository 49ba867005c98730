/* Many small matrix products. */
#include "harness.h"

KERNEL void kernel(int count, int n, const float *a, const float *b, float *c) {
  for (int t = 0; t < count; t++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        float s = 0;
        for (int k = 0; k < n; k++) s += a[(t * n + i) * n + k] * b[(t * n + k) * n + j];
        c[(t * n + i) * n + j] = s;
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int count = h_size(20001, 35), n = h_size(12, 7), all = count * n * n;
  float *a = h_floats(all, -1, 1), *b = h_floats(all, -1, 1), *c = h_alloc(all, 4);
  h_start();
  kernel(count, n, a, b, c);
  h_stop();
  h_hash(c, (size_t)all * sizeof *c);
  return h_finish();
}
