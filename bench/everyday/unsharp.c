/* An unsharp mask: two passes of blur, then a blend. Its temporaries are its own. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int h, int w, const float *in, float *out) {
  float *across = malloc(sizeof(float) * h * w), *blurred = malloc(sizeof(float) * h * w);
  for (int y = 0; y < h; y++)
    for (int x = 2; x < w - 2; x++)
      across[y * w + x] =
          (in[y * w + x - 2] + 4 * in[y * w + x - 1] + 6 * in[y * w + x] + 4 * in[y * w + x + 1] + in[y * w + x + 2]) /
          16;
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++)
      blurred[y * w + x] = (across[(y - 2) * w + x] + 4 * across[(y - 1) * w + x] + 6 * across[y * w + x] +
                            4 * across[(y + 1) * w + x] + across[(y + 2) * w + x]) /
                           16;
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++) {
      float detail = in[y * w + x] - blurred[y * w + x];
      out[y * w + x] = fabsf(detail) < 0.01f ? in[y * w + x] : in[y * w + x] + 3 * detail;
    }
  free(across);
  free(blurred);
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(3001, 61), w = h_size(4003, 77), n = h * w;
  float *in = h_floats(n, 0, 1), *out = h_alloc(n, 4);
  h_start();
  kernel(h, w, in, out);
  h_stop();
  h_hash(out, (size_t)n * sizeof *out);
  return h_finish();
}
