/* Cosine similarity of all pairs of two sets of vectors. */
#include "harness.h"
#include <math.h>

KERNEL void kernel(int n, int m, int d, const float *a, const float *b, float *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      float ab = 0, aa = 0, bb = 0;
      for (int k = 0; k < d; k++) {
        ab += a[i * d + k] * b[j * d + k];
        aa += a[i * d + k] * a[i * d + k];
        bb += b[j * d + k] * b[j * d + k];
      }
      out[i * m + j] = ab / sqrtf(aa * bb);
    }
}

int main(int argc, char **argv) {
  h_init(argc, argv);
  int n = h_size(701, 37), m = h_size(903, 41), d = h_size(200, 19);
  float *a = h_floats(n * d, -1, 1), *b = h_floats(m * d, -1, 1), *out = h_alloc(n * m, 4);
  h_start();
  kernel(n, m, d, a, b, out);
  h_stop();
  h_hash(out, (size_t)n * m * sizeof *out);
  return h_finish();
}
