/* A box blur of interleaved RGB bytes. */
#include "harness.h"

KERNEL void kernel(int h, int w, int r, const uint8_t *in, uint8_t *out) {
  for (int y = r; y < h - r; y++)
    for (int x = r; x < w - r; x++)
      for (int c = 0; c < 3; c++) {
        int s = 0;
        for (int dy = -r; dy <= r; dy++)
          for (int dx = -r; dx <= r; dx++) s += in[((y + dy) * w + x + dx) * 3 + c];
        out[(y * w + x) * 3 + c] = s / ((2 * r + 1) * (2 * r + 1));
      }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(1081, 27), w = h_size(1921, 63), n = 3 * h * w;
  uint8_t *in = h_alloc(n, 1), *out = h_alloc(n, 1);
  for (int i = 0; i < n; i++) in[i] = h_rand();
  h_start();
  kernel(h, w, h_size(2, 2), in, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
