/* Stereo matching: the disparity with the least sum of absolute differences over a window.
 * Style: uint8, a 5 x 5 window, argmin by if. */
#include "harness.h"

KERNEL void kernel(int h, int w, int range, const uint8_t *left, const uint8_t *right, uint8_t *disparity) {
  for (int y = 2; y < h - 2; y++)
    for (int x = range + 2; x < w - 2; x++) {
      int best = 1 << 30, arg = 0;
      for (int d = 0; d < range; d++) {
        int cost = 0;
        for (int v = -2; v <= 2; v++)
          for (int u = -2; u <= 2; u++) cost += abs(left[(y + v) * w + x + u] - right[(y + v) * w + x + u - d]);
        if (cost < best) best = cost, arg = d;
      }
      disparity[y * w + x] = arg;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(601, 17), w = h_size(1003, 91), range = h_size(48, 7);
  uint8_t *left = h_alloc(h * w, 1), *right = h_alloc(h * w, 1), *disparity = h_alloc(h * w, 1);
  for (int i = 0; i < h * w; i++) left[i] = h_rand(), right[i] = h_rand();
  h_start();
  kernel(h, w, range, left, right, disparity);
  h_stop();
  h_hash(disparity, h * w);
  return h_finish();
}
