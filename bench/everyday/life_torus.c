/* Conway's game of life on a torus.
 * Style: uint8, subscripts taken modulo the size, memcpy after each step. */
#include "harness.h"

KERNEL void kernel(int steps, int h, int w, uint8_t *cells, uint8_t *next) {
  for (int t = 0; t < steps; t++) {
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int up = (y + h - 1) % h, down = (y + 1) % h, left = (x + w - 1) % w, right = (x + 1) % w;
        int around = cells[up * w + left] + cells[up * w + x] + cells[up * w + right] + cells[y * w + left] +
                     cells[y * w + right] + cells[down * w + left] + cells[down * w + x] + cells[down * w + right];
        next[y * w + x] = around == 3 || (around == 2 && cells[y * w + x]);
      }
    memcpy(cells, next, (size_t)h * w);
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(60, 5), h = h_size(1009, 23), w = h_size(1201, 79);
  uint8_t *cells = h_alloc(h * w, 1), *next = h_alloc(h * w, 1);
  for (int i = 0; i < h * w; i++) cells[i] = h_rand() % 3 == 0;
  h_start();
  kernel(steps, h, w, cells, next);
  h_stop();
  h_hash(cells, h * w);
  return h_finish();
}
