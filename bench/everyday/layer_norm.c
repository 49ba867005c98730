/* Layer normalisation of each row. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int n, int d, const float *x, const float *g, float *y) {
  for (int i = 0; i < n; i++) {
    float mean = 0, var = 0;
    for (int j = 0; j < d; j++) mean += x[i * d + j];
    mean /= d;
    for (int j = 0; j < d; j++) var += (x[i * d + j] - mean) * (x[i * d + j] - mean);
    float scale = 1 / sqrtf(var / d + 1e-5f);
    for (int j = 0; j < d; j++) y[i * d + j] = (x[i * d + j] - mean) * scale * g[j];
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(8001, 37), d = h_size(768, 49);
  float *x = h_floats(n * d, -1, 1), *g = h_floats(d, -1, 1), *y = h_alloc(n * d, 4);
  h_start();
  kernel(n, d, x, g, y);
  h_stop();
  h_hash(y, (size_t)n * d * sizeof *y);
  return h_finish();
}
