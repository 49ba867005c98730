/* The 8 x 8 cosine transform of each block of an image. */
#include "harness.h"

KERNEL void kernel(int h, int w, const float basis[8][8], const float *in, float *out) {
  for (int by = 0; by < h; by += 8)
    for (int bx = 0; bx < w; bx += 8) {
      float half[8][8];
      for (int y = 0; y < 8; y++)
        for (int u = 0; u < 8; u++) {
          float s = 0;
          for (int x = 0; x < 8; x++) s += in[(by + y) * w + bx + x] * basis[u][x];
          half[y][u] = s;
        }
      for (int v = 0; v < 8; v++)
        for (int u = 0; u < 8; u++) {
          float s = 0;
          for (int y = 0; y < 8; y++) s += half[y][u] * basis[v][y];
          out[(by + v) * w + bx + u] = s;
        }
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(2048, 32), w = h_size(3000, 48);
  float *basis = h_floats(64, -1, 1), *in = h_floats(h * w, -1, 1), *out = h_alloc(h * w, 4);
  h_start();
  kernel(h, w, (void *)basis, in, out);
  h_stop();
  h_hash(out, (size_t)h * w * sizeof *out);
  return h_finish();
}
