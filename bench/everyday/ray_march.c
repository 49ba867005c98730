/* Sphere tracing of a torus: each ray steps until it hits or escapes.
 * Style: float, a distance helper, a loop with two breaks. */
#include "harness.h"
#include <math.h>

static float distance(float x, float y, float z) {
  float ring = sqrtf(x * x + y * y) - 1.0f;
  return sqrtf(ring * ring + z * z) - 0.35f;
}

KERNEL void kernel(int h, int w, int limit, float *depth) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float dx = (x - 0.5f * w) / h, dy = (y - 0.5f * h) / h, t = 0;
      for (int step = 0; step < limit; step++) {
        float d = distance(t * dx, t * dy, 0.8f * t - 2.5f);
        if (d < 1e-4f) break;
        t += d;
        if (t > 9) break;
      }
      depth[y * w + x] = t;
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int h = h_size(901, 31), w = h_size(1201, 43);
  float *depth = h_alloc(h * w, sizeof *depth);
  h_start();
  kernel(h, w, h_size(200, 50), depth);
  h_stop();
  h_hash(depth, h * w * sizeof *depth);
  return h_finish();
}
