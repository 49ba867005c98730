/* A bank of FIR filters over one signal.
 * Style: float, pointer increments, size_t counts. */
#include "harness.h"

KERNEL void kernel(size_t filters, size_t taps, size_t len, const float *coef, const float *in, float *out) {
  for (size_t f = 0; f < filters; f++)
    for (size_t t = 0; t < len; t++) {
      const float *c = coef + f * taps, *x = in + t;
      float acc = 0;
      for (size_t k = 0; k < taps; k++) acc += *c++ * *x++;
      *out++ = acc;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  size_t filters = h_size(13, 5), taps = h_size(127, 11), len = h_size(200003, 301);
  float *coef = h_floats(filters * taps, -1, 1), *in = h_floats(len + taps, -1, 1);
  float *out = h_alloc(filters * len, sizeof *out);
  h_start();
  kernel(filters, taps, len, coef, in, out);
  h_stop();
  h_hash(out, filters * len * sizeof *out);
  return h_finish();
}
