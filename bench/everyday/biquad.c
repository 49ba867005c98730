/* A biquad filter on each of many channels. */
#include "harness.h"

KERNEL void kernel(int channels, int n, const float *c, const float *x, float *y) {
  for (int ch = 0; ch < channels; ch++) {
    float z1 = 0, z2 = 0;
    for (int i = 0; i < n; i++) {
      float in = x[ch * n + i], out = c[0] * in + z1;
      z1 = c[1] * in - c[3] * out + z2;
      z2 = c[2] * in - c[4] * out;
      y[ch * n + i] = out;
    }
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(96001, 67), m = h_size(64, 39);
  float *c = h_floats(5, 0.1, 0.4), *x = h_floats(n * m, -1, 1), *y = h_alloc(n * m, 4);
  h_start();
  kernel(m, n, c, x, y);
  h_stop();
  h_hash(y, (size_t)n * m * sizeof *y);
  return h_finish();
}
