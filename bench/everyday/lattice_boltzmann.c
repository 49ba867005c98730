/* D2Q9 lattice Boltzmann, pulling from one grid into the other. */
#include "harness.h"

static const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const float weight[9] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

KERNEL void kernel(int steps, int h, int w, float *from, float *to) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < h - 1; y++)
      for (int x = 1; x < w - 1; x++) {
        float f[9], rho = 0, ux = 0, uy = 0;
        for (int q = 0; q < 9; q++) {
          f[q] = from[(q * h + y - cy[q]) * w + x - cx[q]];
          rho += f[q];
          ux += cx[q] * f[q];
          uy += cy[q] * f[q];
        }
        ux /= rho;
        uy /= rho;
        for (int q = 0; q < 9; q++) {
          float cu = 3 * (cx[q] * ux + cy[q] * uy);
          to[(q * h + y) * w + x] =
              f[q] + 1.2f * (weight[q] * rho * (1 + cu + 0.5f * cu * cu - 1.5f * (ux * ux + uy * uy)) - f[q]);
        }
      }
    float *other = from;
    from = to;
    to = other;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int steps = h_size(30, 5), h = h_size(701, 21), w = h_size(1003, 47), n = 9 * h * w;
  float *a = h_floats(n, 0.1, 0.12), *b = h_floats(n, 0.1, 0.12);
  h_start();
  kernel(steps, h, w, a, b);
  h_stop();
  h_hash(a, (size_t)n * sizeof *a);
  return h_finish();
}
