/* A 3 x 3 convolution layer with channels last in both operands. */
#include "harness.h"

KERNEL void kernel(int H, int W, int C, int K, const float *in, const float *f, float *out) {
  for (int y = 0; y < H - 2; y++)
    for (int x = 0; x < W - 2; x++)
      for (int k = 0; k < K; k++) {
        float s = 0;
        for (int r = 0; r < 3; r++)
          for (int q = 0; q < 3; q++)
            for (int c = 0; c < C; c++) s += in[((y + r) * W + x + q) * C + c] * f[((k * 3 + r) * 3 + q) * C + c];
        out[(y * (W - 2) + x) * K + k] = s;
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int H = h_size(58, 13), C = h_size(64, 9), K = h_size(128, 21), n = H * H * K;
  float *in = h_floats(H * H * C, -1, 1), *f = h_floats(K * 9 * C, -1, 1), *out = h_alloc(n, 4);
  h_start();
  kernel(H, H, C, K, in, f, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
