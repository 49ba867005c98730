/* Dynamic time warping of two signals. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(size_t n, size_t m, const float *a, const float *b, float *D) {
  for (size_t i = 1; i < n; i++)
    for (size_t j = 1; j < m; j++)
      D[i * m + j] = fabsf(a[i] - b[j]) + fminf(fminf(D[(i - 1) * m + j], D[i * m + j - 1]), D[(i - 1) * m + j - 1]);
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(4001, 61), m = h_size(3503, 77);
  float *a = h_floats(n, 0, 1), *b = h_floats(m, 0, 1), *D = h_floats(n * m, 0, 9);
  h_start();
  kernel(n, m, a, b, D);
  h_stop();
  h_hash(D, (size_t)n * m * sizeof *D);
  return h_finish();
}
