/* A summed-area table. */
#include "harness.h"

KERNEL void kernel(int h, int w, const float *a, float *s) {
  for (int y = 1; y < h; y++)
    for (int x = 1; x < w; x++)
      s[y * w + x] = a[y * w + x] + s[(y - 1) * w + x] + s[y * w + x - 1] - s[(y - 1) * w + x - 1];
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(3001, 47), m = h_size(3000, 69);
  float *a = h_floats(n * m, -1, 1), *b = h_alloc(n * m, 4);
  h_start();
  kernel(n, m, a, b);
  h_stop();
  h_hash(b, (size_t)n * m * sizeof *b);
  return h_finish();
}
