/* Harris corners: gradients, their products, box sums and the response, each a nest of its own. */
#include "harness.h"

KERNEL void kernel(int h, int w, const float *in, float *gx, float *gy, float *xx, float *yy, float *xy, float *out) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++) {
      gx[y * w + x] = in[(y - 1) * w + x + 1] - in[(y - 1) * w + x - 1] + 2 * (in[y * w + x + 1] - in[y * w + x - 1]) +
                      in[(y + 1) * w + x + 1] - in[(y + 1) * w + x - 1];
      gy[y * w + x] = in[(y + 1) * w + x - 1] - in[(y - 1) * w + x - 1] +
                      2 * (in[(y + 1) * w + x] - in[(y - 1) * w + x]) + in[(y + 1) * w + x + 1] -
                      in[(y - 1) * w + x + 1];
    }
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++) {
      xx[y * w + x] = gx[y * w + x] * gx[y * w + x];
      yy[y * w + x] = gy[y * w + x] * gy[y * w + x];
      xy[y * w + x] = gx[y * w + x] * gy[y * w + x];
    }
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++) {
      float a = 0, b = 0, c = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
          a += xx[(y + dy) * w + x + dx];
          b += yy[(y + dy) * w + x + dx];
          c += xy[(y + dy) * w + x + dx];
        }
      out[y * w + x] = a * b - c * c - 0.04f * (a + b) * (a + b);
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(3001, 61), w = h_size(4003, 77), n = h * w;
  float *in = h_floats(n, 0, 1), *t[6];
  for (int k = 0; k < 6; k++) t[k] = h_alloc(n, 4);
  float *out = t[5];
  h_start();
  kernel(h, w, in, t[0], t[1], t[2], t[3], t[4], out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
