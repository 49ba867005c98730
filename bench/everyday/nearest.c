/* The nearest of many reference vectors to each query. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int n, int m, int d, const float *q, const float *r, int *index) {
  for (int i = 0; i < n; i++) {
    float best = INFINITY;
    int at = -1;
    for (int j = 0; j < m; j++) {
      float s = 0;
      for (int k = 0; k < d; k++) {
        float e = q[i * d + k] - r[j * d + k];
        s += e * e;
      }
      if (s < best) best = s, at = j;
    }
    index[i] = at;
  }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(701, 37), m = h_size(4003, 41), d = h_size(64, 19), *index = h_alloc(n, 4);
  float *q = h_floats(n * d, -1, 1), *r = h_floats(m * d, -1, 1);
  h_start();
  kernel(n, m, d, q, r, index);
  h_stop();
  h_hash(index, (size_t)n * sizeof *index);
  return h_finish();
}
