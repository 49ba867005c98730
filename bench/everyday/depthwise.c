/* A depthwise convolution with zero padding. */
#include "harness.h"

KERNEL void kernel(int C, int H, int W, int R, const float *in, const float *f, float *out) {
  for (int c = 0; c < C; c++)
    for (int y = 0; y < H; y++)
      for (int x = 0; x < W; x++) {
        float s = 0;
        for (int r = 0; r < R; r++)
          for (int q = 0; q < R; q++) {
            int iy = y + r - R / 2, ix = x + q - R / 2;
            if (iy >= 0 && iy < H && ix >= 0 && ix < W) s += in[(c * H + iy) * W + ix] * f[(c * R + r) * R + q];
          }
        out[(c * H + y) * W + x] = s;
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int H = h_size(112, 23), C = h_size(256, 3), n = H * H * C;
  float *in = h_floats(n, -1, 1), *f = h_floats(25 * C, -1, 1), *out = h_alloc(n, 4);
  h_start();
  kernel(C, H, H, h_size(5, 5), in, f, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
