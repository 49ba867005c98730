/* Lennard-Jones forces with a cut-off, on an array of structs. */
#include "harness.h"

typedef struct {
  double x, y, z;
} Vec;

KERNEL void kernel(int n, const Vec *p, Vec *f) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (i == j) continue;
      double dx = p[i].x - p[j].x, dy = p[i].y - p[j].y, dz = p[i].z - p[j].z, r2 = dx * dx + dy * dy + dz * dz;
      if (r2 < 6.25) {
        double s = 1 / (r2 * r2 * r2), g = 24 * s * (2 * s - 1) / r2;
        f[i].x += g * dx;
        f[i].y += g * dy;
        f[i].z += g * dz;
      }
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(8001, 77);
  Vec *p = (Vec *)h_doubles(3 * n, 0, 30), *f = h_alloc(n, sizeof *f);
  h_start();
  kernel(n, p, f);
  h_stop();
  h_hash(f, (size_t)n * sizeof *f);
  return h_finish();
}
