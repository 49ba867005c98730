/* Gravitational accelerations between all pairs of bodies.
 * Style: float, an array of structs, sqrtf, a guard on the diagonal. */
#include "harness.h"
#include <math.h>

typedef struct { float x, y, z, mass; } Body;

KERNEL void kernel(int n, const Body *bodies, float *ax, float *ay, float *az) {
  for (int i = 0; i < n; i++) {
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < n; j++) {
      if (j == i) continue;
      float dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y, dz = bodies[j].z - bodies[i].z;
      float r2 = dx * dx + dy * dy + dz * dz + 1e-4f, pull = bodies[j].mass / (r2 * sqrtf(r2));
      x += pull * dx, y += pull * dy, z += pull * dz;
    }
    ax[i] = x, ay[i] = y, az[i] = z;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(10007, 101);
  float *bodies = h_floats(4 * n, 0.1, 9), *a = h_alloc(3 * n, sizeof *a);
  h_start();
  kernel(n, (Body *)bodies, a, a + n, a + 2 * n);
  h_stop();
  h_hash(a, 3 * n * sizeof *a);
  return h_finish();
}
