/* A padded, strided convolution layer with channels last, a bias and a ReLU. */
#include "harness.h"

KERNEL void kernel(int H, int W, int C, int K, int R, int stride, int pad, const float *in, const float *f,
                   const float *bias, float *out) {
  int OH = (H + 2 * pad - R) / stride + 1, OW = (W + 2 * pad - R) / stride + 1;
  for (int y = 0; y < OH; y++)
    for (int x = 0; x < OW; x++)
      for (int k = 0; k < K; k++) {
        float s = bias[k];
        for (int r = 0; r < R; r++)
          for (int q = 0; q < R; q++) {
            int iy = y * stride + r - pad, ix = x * stride + q - pad;
            if (iy < 0 || iy >= H || ix < 0 || ix >= W) continue;
            for (int c = 0; c < C; c++) s += in[(iy * W + ix) * C + c] * f[((k * R + r) * R + q) * C + c];
          }
        out[(y * OW + x) * K + k] = s > 0 ? s : 0;
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int H = h_size(112, 13), C = h_size(64, 9), K = h_size(128, 21), n = H * H * K;
  float *in = h_floats(H * H * C, -1, 1), *f = h_floats(K * 9 * C, -1, 1), *b = h_floats(K, -1, 1),
        *out = h_alloc(n, 4);
  h_start();
  kernel(H, H, C, K, h_size(3, 3), h_size(2, 2), h_size(1, 1), in, f, b, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
