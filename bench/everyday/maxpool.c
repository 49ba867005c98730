/* Maximum pooling with a window and a stride that are known at run time. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int C, int H, int W, int R, int S, const float *in, float *out) {
  int OH = (H - R) / S + 1, OW = (W - R) / S + 1;
  for (int c = 0; c < C; c++)
    for (int y = 0; y < OH; y++)
      for (int x = 0; x < OW; x++) {
        float m = -INFINITY;
        for (int r = 0; r < R; r++)
          for (int q = 0; q < R; q++) {
            float v = in[(c * H + y * S + r) * W + x * S + q];
            if (v > m) m = v;
          }
        out[(c * OH + y) * OW + x] = m;
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int H = h_size(225, 43), C = h_size(256, 3), n = H * H * C;
  float *in = h_floats(n, -1, 1), *out = h_alloc(n, 4);
  h_start();
  kernel(C, H, H, h_size(3, 3), h_size(2, 2), in, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
